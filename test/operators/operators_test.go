package operators

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/test/lulltest"
)

var seed = flag.Uint64("seed", 1, "the seed of the first histories")

// trial is one operator, run both ways.
type trial struct {
	*operator
	plain, asleep *world
	// process is the plain side's, and up runs the other.
	process *lulltest.Daemon
	up      up
	planner lulltest.CLI
}

func TestOperators(t *testing.T) {
	plain, asleep := startCluster(t), startCluster(t)
	for _, o := range operators {
		plain.install(t, o)
		asleep.install(t, o)
	}
	up := asleep.startUp(t)
	var trials []*trial
	for _, o := range operators {
		trials = append(trials, &trial{
			operator: o, up: up, planner: plain.planner(t, o),
			process: o.program(t, plain.account(t, o.name, o.rules(t))).Start(),
			plain:   &world{cluster: plain, name: "on controller-runtime", operator: o, ids: identities{}},
			asleep:  &world{cluster: asleep, name: "asleep", operator: o, ids: identities{}},
		})
	}
	inParallel := func(test func(*trial, *testing.T)) func(*testing.T) {
		return func(t *testing.T) {
			for _, tr := range trials {
				t.Run(tr.name, func(t *testing.T) {
					t.Parallel()
					test(tr, t)
				})
			}
		}
	}
	if !t.Run("end the same asleep", inParallel((*trial).playHistories)) {
		return
	}
	up.End()
	t.Run("differ without lull", inParallel((*trial).playWithoutLull))
}

func (tr *trial) playHistories(t *testing.T) {
	seeds, sets, rounds := uint64(1), 3, 1
	if os.Getenv("LULL_SOAK") != "" {
		seeds, rounds = 5, 3
	}
	// The first sweep must not do the work of the first events.
	wakes := tr.up.awaitSleep(t, tr.operator)
	for offset := range seeds {
		for _, moves := range tr.steps(*seed+offset, sets, rounds) {
			tr.playStep(t, moves)
		}
		require.Empty(t, tr.asleep.now, "every history ends with its set gone")
	}
	t.Logf("%d processes", tr.up.awaitSleep(t, tr.operator)-wakes)
	assert.Zero(t, tr.up.count(tr.operator, "gave up"), "dead letters")
	assert.Zero(t, tr.up.count(tr.operator, "died"))

	var recorded corev1.EventList
	require.NoError(t, tr.asleep.List(t.Context(), &recorded, client.InNamespace(tr.name)))
	var reasons []string
	for _, event := range recorded.Items {
		reasons = append(reasons, event.Reason)
	}
	assert.Subset(t, reasons, tr.reasons, "Events are written before the process is killed")
}

func (tr *trial) playStep(t *testing.T, moves []move) {
	var names []string
	for _, m := range moves {
		names = append(names, m.name)
	}
	t.Log(strings.Join(names, ", "))

	// The plain operator stands still, so that a plan sees the moves and no reaction to them.
	require.NoError(t, tr.process.Signal(syscall.SIGSTOP))
	defer tr.process.Signal(syscall.SIGCONT) //nolint:errcheck // After a failure it must be able to end.
	tr.onBoth(t, func(w *world, ctx context.Context) error { return w.play(ctx, moves) })
	require.NoError(t, tr.plain.look(t.Context()))
	edited, planned := tr.plain.state(t), plan(t, tr.planner)
	require.NoError(t, tr.process.Signal(syscall.SIGCONT))

	if moves[0].unwatched {
		require.NotEmpty(t, tr.up.sweep(t, tr.operator), "only a sweep finds this move")
	}
	tr.onBoth(t, (*world).awaitRest)
	require.Equal(t, writesBetween(edited, tr.asleep.state(t)), planned, "the plan names the writes that an apply makes")

	tr.onBoth(t, (*world).settle)
	require.Empty(t, tr.difference(t))

	settled := tr.asleep.now.versions()
	require.Empty(t, tr.up.sweep(t, tr.operator), "a further sweep")
	require.NoError(t, tr.asleep.look(t.Context()))
	require.Equal(t, settled, tr.asleep.now.versions(), "a further sweep")
	require.Empty(t, plan(t, tr.planner), "a plan of a settled cluster")
	tr.up.awaitSleep(t, tr.operator)
}

// playWithoutLull shows that the checks can fail: with nothing to wake the operator, each does.
func (tr *trial) playWithoutLull(t *testing.T) {
	creates := tr.steps(*seed, 1, 0)[0]
	tr.onBoth(t, func(w *world, ctx context.Context) error { return w.play(ctx, creates) })
	require.NoError(t, tr.plain.awaitRest(t.Context()))
	require.NoError(t, tr.asleep.look(t.Context()))
	require.ErrorContains(t, tr.asleep.unfinished(t.Context(), tr.asleep.now), "it has yet to create")
	require.NotEmpty(t, tr.difference(t))
}

func (tr *trial) onBoth(t *testing.T, do func(*world, context.Context) error) {
	t.Helper()
	worlds := []*world{tr.plain, tr.asleep}
	errs := make([]error, len(worlds))
	var group sync.WaitGroup
	for i, w := range worlds {
		group.Go(func() {
			if err := do(w, t.Context()); err != nil {
				errs[i] = fmt.Errorf("%s: %w", w.name, err)
			}
		})
	}
	group.Wait()
	require.NoError(t, errors.Join(errs...))
}

func (w *world) state(t *testing.T) state {
	s, err := w.ids.stateOf(w.now)
	require.NoError(t, err)
	return s
}

// difference marks with - what only controller-runtime has, and with + what only lull has.
func (tr *trial) difference(t *testing.T) string {
	return cmp.Diff(tr.plain.state(t), tr.asleep.state(t))
}
