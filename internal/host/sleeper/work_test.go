package sleeper

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/host/operatorlog"
)

func startedWork(controllers ...string) *work {
	w := newWork(func(string) bool { return false })
	for _, name := range controllers {
		w.read(operatorlog.Line{Step: operatorlog.StartsWorkers, Controller: name})
	}
	return w
}

func (w *work) reconcile(object string, end operatorlog.Line) {
	end.Controller, end.ID, end.Object = "site", "1", object
	w.read(operatorlog.Line{Step: operatorlog.Begins, Controller: end.Controller, ID: end.ID, Object: object})
	w.read(end)
}

func (w *work) waits() (waits []time.Duration) {
	for _, d := range w.requeues() {
		waits = append(waits, time.Until(d.at))
	}
	return waits
}

func after(wait time.Duration) operatorlog.Line {
	return operatorlog.Line{Step: operatorlog.Requeues, After: wait}
}

var (
	success = operatorlog.Line{Step: operatorlog.Succeeds}
	failure = operatorlog.Line{Step: operatorlog.Fails, Cause: "no Secret"}
)

func TestAKeysLastReconcileDecidesWhatIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startedWork("site")
		w.reconcile("shop/a", after(time.Hour))
		w.reconcile("shop/b", failure)
		time.Sleep(time.Minute)
		w.reconcile("shop/b", failure)
		require.ElementsMatch(t, []time.Duration{59 * time.Minute, time.Minute}, w.waits())

		w.reconcile("shop/a", success)
		time.Sleep(24 * time.Hour)
		require.Len(t, w.requeues(), 1)
		require.Equal(t, failure.Cause, w.requeues()["site:shop/b"].failure.Cause)
	})
}

func TestOneRequestDoesNotCancelWhatIsDueForAnotherWithItsKey(t *testing.T) {
	for object, controllers := range map[string][]string{"": {"site"}, "shop/a": {"site", "site"}} {
		synctest.Test(t, func(t *testing.T) {
			w := startedWork(controllers...)
			w.reconcile(object, after(time.Hour))
			w.reconcile(object, after(time.Second))
			time.Sleep(time.Second)
			w.reconcile(object, success)
			time.Sleep(time.Minute - time.Second)
			require.Equal(t, []time.Duration{59 * time.Minute}, w.waits(), controllers)

			w.reconcile(object, failure)
			w.reconcile(object, success)
			require.ElementsMatch(t, []time.Duration{59 * time.Minute, 0}, w.waits(), controllers)

			time.Sleep(2 * time.Hour)
			require.Empty(t, w.waits(), "it may sleep once they have passed")
		})
	}
}

func TestOnlyAnInformersSourceIsSeen(t *testing.T) {
	for source, unseen := range map[string]string{
		"kind source: *v1.Pod": "", "informer source: 0xc000": "",
		"channel source: 0xc000": "channel source", "func source: 0xc000": "func source",
		"*main.ticker": "source of its own", "&{postgres://user:password@db}": "source of its own",
	} {
		w := startedWork()
		w.read(operatorlog.Line{Step: operatorlog.StartsSource, Controller: "site", Source: source})
		if unseen != "" {
			unseen = "its controller site has a " + unseen + ", which lull cannot see"
		}
		require.Equal(t, unseen, w.progress().UnseenSource(), source)
	}
}
