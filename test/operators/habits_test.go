package operators

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/test/rig"
)

type scenario struct {
	name string
	play func(*quirky)
}

// habits must hold of the program both when it runs plainly and when it sleeps. The longest are first.
var habits = []scenario{
	{"one long reconcile beside short ones", longReconcile},
	{"fails until a Secret arrives", failsUntilASecretArrives},
	{"changes come as it stops", changesAroundTheStop},
	{"100 slow objects", slowObjects},
	{"keeps a table in memory", tableInMemory},
	{"an annotation is removed", func(q *quirky) { annotationRemoved(q) }},
	{"an annotation is removed, and it elects a leader", func(q *quirky) { annotationRemoved(q, "--leader-elect") }},
	{"a child that names its owner is deleted", childDeleted},
	{"a reference moves to another parent", referenceMoves},
	{"refuses creates", refusesCreates},
	{"sees short-lived states and deletes", shortLivedStates},
	{"a second cache, a channel, a Runnable, a file and a variable", extras},
	{"a second client and an upgraded connection", otherClients},
	{"its log keeps the default level", func(q *quirky) { logLevel(q, 0) }},
	{"its log keeps the level of its flag", func(q *quirky) { logLevel(q, 1, "--zap-log-level=debug") }},
}

// burdens are habits that would make the others' timers late on a small machine.
var burdens = []scenario{
	{"lists by namespace in a handler, in a busy cluster", listsInAHandler},
	{"gets many new objects", manyNewObjects},
}

func TestAProgramDoesAsleepWhatItDoesPlainly_Long(t *testing.T) {
	requireIsolation(t)
	binary, c := buildQuirks(t), startCluster(t)
	programs := 0
	run := func(t *testing.T, title string, play func(*quirky), sleeps bool) {
		programs++
		name := fmt.Sprint("quirks-", programs)
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			play(c.newQuirky(t, binary, name, sleeps))
		})
	}
	bothWays := func(t *testing.T, scenarios []scenario) {
		for _, s := range scenarios {
			run(t, s.name+"/asleep", s.play, true)
			run(t, s.name+"/plainly", s.play, false)
		}
	}
	t.Run("habits", func(t *testing.T) {
		bothWays(t, habits)
		for _, s := range promises {
			run(t, s.name, s.play, true)
		}
	})
	t.Run("burdens", func(t *testing.T) { bothWays(t, burdens) })
}

// size is the small one, unless the long tests were asked for.
func size[T any](small, full T) T {
	if rig.Soak() {
		return full
	}
	return small
}

func tableInMemory(q *quirky) {
	q.add(q.child("entry"))
	q.start("table")
	q.awaitNotes(1, "knows entry")
	q.create("known", data{"in": "entry"})
	q.awaitOut("known", "true")
	q.sleep()
	q.create("unknown", data{"in": "other"})
	q.awaitOut("unknown", "false")
}

func annotationRemoved(q *quirky, flags ...string) {
	q.create("a", nil)
	q.start("annotated", flags...)
	q.annotate(q.object("a"), "wants", `"yes"`)
	q.awaitChild("a", true)
	q.sleep()
	q.annotate(q.object("a"), "wants", "null")
	q.awaitChild("a", false)
}

func childDeleted(q *quirky) {
	q.create("a", nil)
	q.start("owner")
	q.set("a", "1")
	q.awaitChild("a", true)
	q.sleep()
	q.remove(q.child("a"))
	q.awaitChild("a", true)
}

func referenceMoves(q *quirky) {
	q.create("former", nil)
	q.create("next", nil)
	q.add(q.child("child"))
	q.annotate(q.child("child"), "parent", `"former"`)
	q.start("parents")
	q.awaitOut("former", "1")
	q.sleep()
	q.annotate(q.child("child"), "parent", `"next"`)
	q.awaitOut("next", "1")
	q.awaitOut("former", "0")
}

func refusesCreates(q *quirky) {
	q.create("changed", data{"in": "1"})
	q.create("left", data{"in": "1"})
	q.start("updates")
	q.set("changed", "2")
	q.awaitOut("changed", "2")
	q.sleep()
	require.Empty(q, q.notes("begin left"))
}

// longReconcile outlasts the 20 s for which lull holds a request.
func longReconcile(q *quirky) {
	q.start("echo")
	q.create("long", data{"in": "1", "takes": size("22s", "30s")})
	for i := range 5 {
		q.create(fmt.Sprint("short-", i), data{"in": "1", "takes": size("300ms", "3s")})
	}
	q.requireDoneInOneRun(6)
}

func slowObjects(q *quirky) {
	q.start("echo")
	for i := range 100 {
		q.create(fmt.Sprint("slow-", i), data{"in": "1", "takes": size("100ms", "1s")})
	}
	q.awaitNotes(100, "begin")
	q.requireDoneInOneRun(100)
}

func manyNewObjects(q *quirky) {
	q.start("echo")
	count := size(300, 2000)
	q.beforeItWakes(func() {
		for i := range count {
			q.create(fmt.Sprint("new-", i), data{"in": "1"})
		}
	})
	q.awaitNotes(count, "begin")
	q.requireDoneInOneRun(count)
}

// requireDoneInOneRun requires that each object was worked on once, and by one process.
func (q *quirky) requireDoneInOneRun(count int) {
	q.awaitAll(count, "out", client.InNamespace(q.name))
	require.Empty(q, q.notes("cancelled"))
	require.Len(q, q.notes("begin"), count)
	notes := q.notes("start", "begin")
	require.NotContains(q, notes[len(notes)-count:], "start")
	q.sleep()
}

func failsUntilASecretArrives(q *quirky) {
	q.start("echo")
	q.create("a", data{"in": "1", "needs": "password"})
	q.awaitNotes(1, "begin")
	began := time.Now()
	// The wait after the twelfth failure is 10 s.
	q.awaitNotes(12, "begin")
	q.sleep()
	if q.sleeps {
		failing := q.lull.record().Failing()
		require.Len(q, failing, 1)
		require.Equal(q, "configmap:"+q.name+"/a", failing[0].Key)
	}
	q.add(q.child("password"))
	arrived := time.Now()
	q.awaitOut("a", "1")
	// Each wait is twice the last, and so is as long as all before it.
	require.Less(q, time.Since(arrived), arrived.Sub(began)+maxLate)
	q.sleep()
	if q.sleeps {
		require.Empty(q, q.lull.record().Failing())
	}
}

func listsInAHandler(q *quirky) {
	count := size(50, 500)
	named := func(i int) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: fmt.Sprint(q.name, "-", i), Name: "a", Labels: data{q.name: ""}, Annotations: data{"parent": "a"}}
	}
	for i := range count {
		q.createNamespace(q.T, named(i).Namespace)
		q.add(&corev1.Secret{ObjectMeta: named(i)})
	}
	q.start("neighbors", "--label", q.name)

	busy, calm := context.WithCancel(q.Context())
	var changes sync.WaitGroup
	defer changes.Wait()
	defer calm()
	changes.Go(func() {
		for i := 0; busy.Err() == nil; i++ {
			if err := q.Patch(q.Context(), &corev1.Secret{ObjectMeta: named(i % count)}, mergePatch(`{"stringData":{"n":"%d"}}`, i)); err != nil {
				q.Error(err)
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	for i := range count {
		q.add(&corev1.ConfigMap{ObjectMeta: named(i)})
	}
	for _, object := range q.awaitAll(count, "out", client.HasLabels{q.name}) {
		require.Equal(q, "1", object.Data["out"])
	}
	calm()
	q.sleep()
	if q.sleeps {
		require.NotZero(q, q.lull.record().LastSweep)
	}
}

func extras(q *quirky) {
	q.createNamespace(q.T, q.name+"-other")
	q.create("sent", nil)
	q.create("cached", nil)
	q.env = append(q.env, "MOUNTED_FILE="+writeFile(q.T, "mounted", "mounted"))
	// lull cannot foresee what a channel will send.
	q.hosted.MaxSleep.Duration = time.Hour
	q.start("extras")
	q.awaitOut("sent", "mounted 0")
	q.sleep()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: q.name + "-other", Name: "cached"}}
	q.add(secret)
	q.awaitOut("cached", "mounted 1")
	q.sleep()
	q.remove(secret)
	q.awaitOut("cached", "mounted 0")
}

func otherClients(q *quirky) {
	q.start("clients")
	q.create("a", nil)
	q.awaitOut("a", "system:serviceaccount:default:"+q.name+" ADDED")
	q.sleep()
}

func shortLivedStates(q *quirky) {
	q.create("kept", data{"in": "a"})
	q.start("events", "--leader-elect")
	q.awaitOut("kept", "a")
	q.sleep()
	q.beforeItWakes(func() {
		q.set("kept", "b")
		q.create("brief", data{"in": "x"})
		q.set("brief", "y")
		q.remove(q.object("brief"))
		q.set("kept", "a")
		q.remove(q.object("kept"))
	})
	q.awaitNotes(1, "delete kept")
	require.Equal(q, []string{"create brief x", "update brief x y", "delete brief y"}, q.notes("create brief", "update brief", "delete brief"))
	require.Equal(q, []string{"update kept a b", "update kept b a", "delete kept a"}, q.notes("update kept", "delete kept"))
}

// changesAroundTheStop has a program that a restart does not help, so each change must reach it as one.
func changesAroundTheStop(q *quirky) {
	q.create("a", nil)
	q.start("updates")
	r := rand.New(rand.NewPCG(*seed, 0))
	for i := range size(15, 200) {
		q.set("a", fmt.Sprint(i))
		q.awaitOut("a", fmt.Sprint(i))
		if q.sleeps && i%3 == 0 {
			// The next change comes while lull records the sleep.
			q.lull.awaitStop()
			continue
		}
		// It is stopped after 300 ms without work.
		time.Sleep(250*time.Millisecond + time.Duration(r.Int64N(int64(350*time.Millisecond))))
	}
	q.sleep()
	q.Logf("it started %d times", q.starts())
}

func logLevel(q *quirky, level int, flags ...string) {
	q.start("echo", flags...)
	q.create("a", data{"in": "1"})
	q.awaitOut("a", "1")
	q.sleep()
	q.until(func(context.Context) error {
		if last := fmt.Sprint("a line at level ", level); !strings.Contains(q.output(), last) {
			return fmt.Errorf("its log lacks %q", last)
		}
		return nil
	})
	require.Contains(q, q.output(), "a line at level 0")
	for _, hidden := range []string{fmt.Sprint("a line at level ", level+1), "Reconciling", "Reconcile successful"} {
		require.NotContains(q, q.output(), hidden)
	}
}
