package operators

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

var seed = flag.Uint64("seed", 1, "the seed of the first histories")

func TestHistoriesEndTheSameAsleep(t *testing.T) {
	requireIsolation(t)
	t.Parallel()
	for title, o := range map[string]*operator{
		"JobSet": jobSet, "LeaderWorkerSet": leaderWorkerSet, "a program on plain client-go": sampleController, "the sample": sites("sites"),
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			newTrial(t, o).playHistories()
		})
	}
}

func TestHistoriesEndTheSameOnTheOldestControllerRuntime_Long(t *testing.T) {
	requireIsolation(t)
	t.Parallel()
	newTrial(t, sites("sites-oldest", oldestModules)).playHistories()
}

// trial is one operator, run both ways. It has both clusters to itself, since it watches every namespace.
type trial struct {
	*operator
	t             *testing.T
	plain, asleep *world
	// program and process are the plain side's, and lull runs the other.
	program program
	process *lulltest.Daemon
	lull    *sleeper
}

func newTrial(t *testing.T, o *operator) *trial {
	prepare := func(name string) (*world, program) {
		c := startCluster(t)
		c.install(t, o)
		// Its Lease is there, unless it goes by POD_NAMESPACE.
		c.createNamespace(t, o.name+"-system")
		env := []string{c.account(t, o.name, append(o.rules(t), lullRules()...)), "POD_NAMESPACE=" + o.name + "-system"}
		return &world{cluster: c, name: name, operator: o, ids: identities{}}, program{o.name, o.command(t), env, o.leastSleep}
	}
	tr := &trial{operator: o, t: t}
	tr.plain, tr.program = prepare("plainly")
	tr.process = tr.program.startPlainly(t)
	var sleeping program
	tr.asleep, sleeping = prepare("asleep")
	var hosted declaration.Operator
	hosted.MaxSleep.Duration = o.maxSleep
	tr.lull = tr.asleep.startAsleep(t, sleeping, kube.Apply, hosted)
	return tr
}

func (tr *trial) playHistories() {
	t := tr.t
	if tr.operator == jobSet {
		timedPlainly, timedAsleep := timeJobSets(t, tr.plain), timeJobSets(t, tr.asleep)
		defer func() {
			plain, asleep := timedPlainly(), timedAsleep()
			t.Log("timers were late by", plain, "plainly, and by", asleep, "asleep")
			if !t.Failed() && assert.NotEmpty(t, plain) && assert.Len(t, asleep, len(plain)) {
				assert.Less(t, slices.Max(asleep), slices.Max(plain)+maxLate)
			}
		}()
	}
	for offset := range size[uint64](1, 3) {
		steps := tr.steps(*seed+offset, 3, size(1, 2))
		for i, k := range tr.dealKills(*seed+offset, steps) {
			tr.playStep(steps[i], k)
		}
		require.Empty(t, tr.asleep.now, "every history ends with its set gone")
	}
	tr.playWithoutLull()
}

// kill ends something, some time after the operator has started.
type kill struct {
	victim string
	do     func()
	after  time.Duration
}

// dealKills gives each victim a step of its own. In a step with a timer only the source
// is killed, since a plain run too is late if it is killed when the timer falls due.
func (tr *trial) dealKills(seed uint64, steps [][]move) []kill {
	r, kills := rand.New(rand.NewPCG(seed, 1)), make([]kill, len(steps))
	source := kill{victim: "the source", do: tr.lull.killSource}
	deck := []kill{{victim: "lull", do: tr.lull.killPod}, {victim: "the operator", do: func() { tr.lull.killProgram() }}, source}
	deck = slices.Repeat(deck, size(1, 2))
	for _, i := range r.Perm(len(steps)) {
		if slices.ContainsFunc(steps[i], func(m move) bool { return m.timed }) {
			kills[i] = source
		} else if len(deck) > 0 {
			kills[i], deck = deck[0], deck[1:]
		}
		kills[i].after = time.Duration(r.IntN(800)) * time.Millisecond
	}
	return kills
}

func (tr *trial) playStep(moves []move, k kill) {
	t := tr.t
	tr.lull.awaitSleep()
	var names []string
	for _, m := range moves {
		names = append(names, m.name)
	}
	var aside sync.WaitGroup
	defer aside.Wait()
	step, end := context.WithCancel(t.Context())
	defer end()
	if k.do != nil {
		names = append(names, fmt.Sprintf("kill %s after %s", k.victim, k.after))
		aside.Go(func() {
			for step.Err() == nil && len(tr.lull.processes()) == 0 {
				time.Sleep(pollEvery)
			}
			time.Sleep(k.after)
			k.do()
		})
	}
	t.Log(time.Now().Format(time.TimeOnly), strings.Join(names, ", "))

	tr.onBoth(func(w *world, ctx context.Context) error { return w.play(ctx, moves) })
	if moves[0].unwatched {
		tr.restartPlain()
		// A kill may cut the request short. Its sender tries again, as a Broker would.
		require.NoError(t, retry(step, func(context.Context) error {
			_, err := tr.lull.send(sources.Hint{Sweep: true})
			return err
		}))
	}
	tr.onBoth((*world).awaitRest)
	tr.onBoth((*world).settle)
	require.Empty(t, tr.difference())
}

// restartPlain stands for the resync that would come in ten hours.
func (tr *trial) restartPlain() {
	tr.process.End()
	require.NoError(tr.t, tr.plain.DeleteAllOf(tr.t.Context(), &coordinationv1.Lease{}, client.InNamespace(tr.name+"-system")))
	tr.process = tr.program.startPlainly(tr.t)
}

// playWithoutLull shows that the checks can fail: with nothing to wake the operator, each does.
func (tr *trial) playWithoutLull() {
	t, creates := tr.t, tr.steps(*seed, 1, 0)[0]
	tr.lull.awaitSleep()
	tr.lull.Close()
	tr.onBoth(func(w *world, ctx context.Context) error { return w.play(ctx, creates) })
	require.NoError(t, tr.plain.awaitRest(t.Context()))
	require.NoError(t, tr.asleep.look(t.Context()))
	require.ErrorContains(t, tr.asleep.unfinished(t.Context(), tr.asleep.now), "it has yet to")
	require.NotEmpty(t, tr.difference())
}

func (tr *trial) onBoth(do func(*world, context.Context) error) {
	tr.t.Helper()
	worlds := []*world{tr.plain, tr.asleep}
	errs := make([]error, len(worlds))
	var group sync.WaitGroup
	for i, w := range worlds {
		group.Go(func() {
			if err := do(w, tr.t.Context()); err != nil {
				errs[i] = fmt.Errorf("%s: %w", w.name, err)
			}
		})
	}
	group.Wait()
	require.NoError(tr.t, errors.Join(errs...))
}

// difference marks with - what only the plain side has, and with + what only the sleeping one has.
func (tr *trial) difference() string {
	plain, err := tr.plain.ids.stateOf(tr.plain.now)
	require.NoError(tr.t, err)
	asleep, err := tr.asleep.ids.stateOf(tr.asleep.now)
	require.NoError(tr.t, err)
	return cmp.Diff(plain, asleep)
}
