package operators

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	jobsetv1 "sigs.k8s.io/jobset/api/jobset/v1alpha2"
)

// A worker's failure restarts the set, and the driver's ends it.
const jobSetTemplate = `
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {namespace: jobset, name: train-%d, annotations: {%s}}
spec:
  startupPolicy: {startupPolicyOrder: %s}
  failurePolicy:
    maxRestarts: 100
    restartStrategy: %s
    rules: [{action: FailJobSet, targetReplicatedJobs: [driver]}]
  successPolicy: {operator: All, targetReplicatedJobs: [driver]}
  replicatedJobs:
    - name: driver
      template:
        spec:
          parallelism: 1
          completions: 1
          backoffLimit: 0
          template: &pod
            spec: {restartPolicy: Never, containers: [{name: main, image: app}]}
    - name: workers
      replicas: 2
      template:
        spec: {parallelism: 2, completions: 2, backoffLimit: 0, template: *pod}
`

func jobSetHistories(r *rand.Rand, hands [][]action) (histories [][]move) {
	for number, hand := range hands {
		histories = append(histories, jobSetHistory(r, number, hand))
	}
	return histories
}

func jobSetHistory(r *rand.Rand, number int, middle []action) []move {
	placement := oneOf(r, "", jobsetv1.ExclusiveKey+": "+rackLabel)
	set := parse(jobSetTemplate, number, placement, oneOf(r, "AnyOrder", "InOrder"), oneOf(r, "Recreate", "BlockingRecreate"))
	driver := podsOfJobs(set, "driver")
	switch number % 3 {
	case 0:
		// JobSet deletes it by RequeueAfter. This is long enough to sleep for.
		set.Object["spec"].(map[string]any)["ttlSecondsAfterFinished"] = int64(ttlSeconds)
		life, complete := lifeOf(r, set, middle), toOne(r, "complete "+set.GetName(), driver, completePod)
		complete.timed = true
		return append(life, complete)
	case 1:
		return append(lifeOf(r, set, middle), toOne(r, "fail the driver of "+set.GetName(), driver, failPod), deleteSet(r, set))
	}
	return append(lifeOf(r, set, middle), deleteSet(r, set))
}

const ttlSeconds = 28

// timeJobSets follows the JobSets with a time to live. Its result says how late the deletion of each was.
func timeJobSets(t *testing.T, w *world) func() []time.Duration {
	changes, err := w.Watch(t.Context(), &jobsetv1.JobSetList{})
	require.NoError(t, err)
	late := map[types.UID]time.Duration{}
	var following sync.WaitGroup
	following.Go(func() {
		for change := range changes.ResultChan() {
			set, ok := change.Object.(*jobsetv1.JobSet)
			if !ok || set.Spec.TTLSecondsAfterFinished == nil || !isTerminating(set) || late[set.UID] != 0 {
				continue
			}
			completed := meta.FindStatusCondition(set.Status.Conditions, string(jobsetv1.JobSetCompleted))
			late[set.UID] = time.Since(completed.LastTransitionTime.Add(ttlSeconds * time.Second))
		}
	})
	return func() []time.Duration {
		changes.Stop()
		following.Wait()
		return slices.Collect(maps.Values(late))
	}
}

var jobSetActions = []action{
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		const path = "/spec/replicatedJobs/1/template/spec/"
		patch := jsonPatch(`[{"op":"add","path":"%[1]sparallelism","value":%[2]d},{"op":"add","path":"%[1]scompletions","value":%[2]d}]`,
			path, oneOf(r, 1, 3))
		return []move{edit("scale", set, patch)}
	},
	// A JobSet's pod templates can change only while it is suspended.
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		const path = "/spec/replicatedJobs/1/template/spec/template/metadata"
		patch := jsonPatch(`[{"op":"add","path":"/spec/suspend","value":true},{"op":"add","path":%q,"value":{"labels":{"run":"%d"}}}]`,
			path, r.IntN(1000))
		return []move{edit("suspend and update", set, patch), edit("resume", set, mergePatch(`{"spec":{"suspend":false}}`))}
	},
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		jobs := func(s snapshot) snapshot {
			return s.labelled(jobsetv1.JobSetNameKey, set.GetName()).where(is[*batchv1.Job])
		}
		return []move{toOne(r, "delete a Job of "+set.GetName(), jobs, deleteChild)}
	},
	deleteService,
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		return []move{toOne(r, "fail a worker of "+set.GetName(), podsOfJobs(set, "workers"), failPod)}
	},
}

func podsOfJobs(set *unstructured.Unstructured, replicatedJob string) func(snapshot) snapshot {
	return func(s snapshot) snapshot {
		return s.labelled(jobsetv1.JobSetNameKey, set.GetName()).labelled(jobsetv1.ReplicatedJobNameKey, replicatedJob).where(is[*corev1.Pod])
	}
}

func completePod(ctx context.Context, c client.Client, pod client.Object) error {
	return c.Status().Patch(ctx, pod, podStatus(corev1.PodSucceeded, 0))
}
