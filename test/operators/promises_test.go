package operators

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// promises are about lull's own part, so they are not played plainly.
var promises = []scenario{
	{"acts at a time of day", timeOfDay},
	{"timers are on time though the source and the program are killed", timersUnderKills},
	{"a silent program sleeps with maxSleep", silentWithMaxSleep},
	{"a silent program stays awake, with a reason", silentStaysAwake},
	{"paused, it is not run", paused},
	{"in plan mode it is not run", planMode},
	{"it is not run beside its Deployment's pod", besideItsDeployment},
	{"no event takes it back past what it had seen", forgedVersions},
	{"its own writes do not wake it, and are in its history", ownWrites},
	{"a crash is restarted, and shows", crash},
	{"its leader's Lease is given up", leaseGivenUp},
	{"a reason from its start goes, though it stays busy", startReasonGoes},
}

func isHeld(o record.Operator) bool { return o.Held != "" }

func paused(q *quirky) {
	q.create("a", nil)
	q.start("echo")
	starts := q.starts()
	q.lull.edit(func(r *record.Record) { r.Paused = time.Now().Format(time.RFC3339) })
	q.set("a", "1")
	_, err := q.lull.send(sources.Hint{Sweep: true})
	require.NoError(q, err)
	require.Contains(q, q.lull.awaitRecord("it is held", isHeld).Held, "pause")
	require.Equal(q, starts, q.starts())

	q.lull.edit(func(r *record.Record) {
		r.Paused = ""
		r.Owe(function.AllKeys, time.Now())
	})
	q.awaitOut("a", "1")
}

func planMode(q *quirky) {
	q.mode = kube.Plan
	q.create("a", data{"in": "1"})
	q.launch("echo")
	require.Contains(q, q.lull.awaitRecord("it is held", isHeld).Held, "plan")
	_, err := q.lull.send(sources.Hint{Sweep: true})
	require.NoError(q, err)
	require.Zero(q, q.starts())
}

func besideItsDeployment(q *quirky) {
	q.hosted.Namespace, q.hosted.Deployment, q.hosted.Selector = q.name, "manager", "app=manager"
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: q.name, Name: "manager-x", Labels: data{"app": "manager"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "manager"}}},
	}
	q.add(pod.DeepCopy())
	q.create("a", data{"in": "1"})
	q.launch("echo")
	require.Contains(q, q.lull.awaitRecord("it is held", isHeld).Held, "manager")
	require.Zero(q, q.starts())

	q.remove(pod)
	q.awaitOut("a", "1")
	q.sleep()

	starts := q.starts()
	q.add(pod.DeepCopy())
	q.set("a", "2")
	q.lull.awaitRecord("it is held again", isHeld)
	require.Equal(q, starts, q.starts())
}

func forgedVersions(q *quirky) {
	q.create("a", data{"in": "old"})
	q.start("events")
	late := q.set("a", "older still")
	q.set("a", "new")
	q.awaitOut("a", "new")
	for _, version := range []string{late, "1", "0", "-1", "x", "99999999999"} {
		q.sleep()
		before := len(q.notes("create", "update"))
		_, err := q.lull.send(sources.Hint{Action: function.Update, Object: kube.ConfigMaps.Ref(q.name, "a"), Version: version, Quiet: true})
		require.NoError(q, err, version)
		q.sleep()
		// It need not start for a change that it has seen.
		for _, note := range q.notes("create", "update")[before:] {
			require.Equal(q, "create a new", note, "with the version %q", version)
		}
	}
	q.set("a", "newer")
	q.awaitNotes(1, "update a new newer")
}

func ownWrites(q *quirky) {
	q.start("echo")
	starts := q.starts()
	q.create("a", data{"in": "confidential"})
	q.awaitOut("a", "confidential")
	q.sleep()
	require.Never(q, func() bool { return q.starts() > starts+1 }, leastSleep, pollEvery)

	stored := q.lull.record()
	require.Contains(q, fmt.Sprint(stored.History), "ConfigMap")
	require.NotContains(q, fmt.Sprint(stored.History, stored.Lease), "confidential")
}

func crash(q *quirky) {
	q.start("echo", "--leader-elect")
	q.create("a", data{"in": "1", "crashes": "once"})
	q.awaitOut("a", "1")
	q.sleep()
	stored := q.lull.record()
	require.Equal(q, 1, stored.Operator.Crashes)
	require.Contains(q, stored.Operator.LastCrash.Cause, "3", "its exit code")
	require.Empty(q, stored.Failing())
}

// leaseGivenUp has a program that does not give the Lease up itself, and whose successor would wait an hour.
func leaseGivenUp(q *quirky) {
	q.start("echo", "--leader-elect")
	var lease coordinationv1.Lease
	require.NoError(q, q.Get(q.Context(), client.ObjectKey{Namespace: q.name, Name: "leader"}, &lease), "its own election stays on")
	require.Empty(q, lease.Spec.HolderIdentity)
	q.create("a", data{"in": "1"})
	q.awaitOut("a", "1")
}

func startReasonGoes(q *quirky) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: q.name, Name: "leader"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}
	q.add(lease)
	q.create("a", data{"in": "1", "takes": "1h"})
	q.launch("echo", "--leader-elect")
	q.lull.awaitRecord("it waits", func(o record.Operator) bool { return strings.Contains(o.StaysAwake, "leader's Lease") })
	q.remove(lease)
	q.lull.awaitRecord("it works", func(o record.Operator) bool { return o.StaysAwake == "" })
	q.remove(q.object("a"))
	q.lull.killPod()
}

func TestAWakeFromACompactedVersionIsAPlainRestart_Long(t *testing.T) {
	requireIsolation(t)
	t.Parallel()
	c := startCluster(t, "--etcd-compaction-interval=2s", "--watch-cache=false")
	q := c.newQuirky(t, buildQuirks(t), "compacted", true)
	q.create("a", data{"in": "old"})
	q.start("events")
	q.awaitOut("a", "old")
	q.sleep()
	q.beforeItWakes(func() {
		then := &metav1.ListOptions{ResourceVersion: q.set("a", "new"), ResourceVersionMatch: metav1.ResourceVersionMatchExact}
		q.until(func(ctx context.Context) error {
			if err := q.List(ctx, &corev1.ConfigMapList{}, &client.ListOptions{Namespace: q.name, Raw: then}); !apierrors.IsResourceExpired(err) {
				return errors.Join(err, errors.New("the change has not been compacted"))
			}
			return nil
		})
	})
	q.awaitOut("a", "new")
	q.sleep()
	require.NotEmpty(t, q.notes("create a new"))
	require.Empty(t, q.notes("update"))
	require.Zero(t, q.lull.record().Operator.Crashes)
}
