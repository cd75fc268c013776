package operators

import (
	"context"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
)

const lwsTemplate = `
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {namespace: lws, name: serve-%d, annotations: {%s}}
spec:
  replicas: 2
  startupPolicy: %s
  networkConfig: {subdomainPolicy: %s}
  rolloutStrategy: {type: RollingUpdate, rollingUpdateConfiguration: {maxUnavailable: 1, maxSurge: %d}}
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec: {containers: [{name: main, image: app}]}
`

const bareLWS = `
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {namespace: lws, name: bare}
spec: {leaderWorkerTemplate: {workerTemplate: {spec: {containers: [{name: main, image: app}]}}}}
`

func lwsHistories(r *rand.Rand, hands [][]action) (histories [][]move) {
	for number, hand := range hands {
		placement := oneOf(r, "", lwsv1.ExclusiveKeyAnnotationKey+": "+rackLabel)
		startup, subdomain := oneOf(r, "LeaderCreated", "LeaderReady"), oneOf(r, "Shared", "UniquePerReplica")
		set := parse(lwsTemplate, number, placement, startup, subdomain, r.IntN(2))
		histories = append(histories, append(lifeOf(r, set, hand), deleteSet(r, set)))
	}
	return append(histories, disaggregatedHistory(r))
}

var lwsActions = []action{
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		return []move{scale("scale", set, oneOf(r, 1, 3))}
	},
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		const path = "/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image"
		return []move{edit("update", set, jsonPatch(`[{"op":"add","path":%q,"value":"app:%d"}]`, path, r.IntN(1000)))}
	},
	// It has no field for that.
	func(_ *rand.Rand, set *unstructured.Unstructured) []move {
		return []move{scale("suspend", set, 0), scale("resume", set, 2)}
	},
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		return []move{toOne(r, "delete a workers' StatefulSet of "+set.GetName(), inGroups[*appsv1.StatefulSet](set), deleteChild)}
	},
	// A replica's own Service belongs to its leader pod, whose controller does not watch Services.
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		policy, _, _ := unstructured.NestedString(set.Object, "spec", "networkConfig", "subdomainPolicy") // The template has it.
		moves := deleteService(r, set)
		moves[0].unwatched = policy == string(lwsv1.SubdomainUniquePerReplica)
		return moves
	},
	// The operator restarts the group if it sees the pod while that ends.
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		return []move{toOne(r, "delete a pod of "+set.GetName(), inGroups[*corev1.Pod](set), deleteChild)}
	},
	func(r *rand.Rand, set *unstructured.Unstructured) []move {
		return []move{toOne(r, "crash a container of "+set.GetName(), inGroups[*corev1.Pod](set), crashContainer)}
	},
}

func scale(verb string, set *unstructured.Unstructured, replicas int) move {
	return edit(verb, set, mergePatch(`{"spec":{"replicas":%d}}`, replicas))
}

// inGroups finds the objects that belong to any one group of a set.
func inGroups[T client.Object](set *unstructured.Unstructured) func(snapshot) snapshot {
	return func(s snapshot) snapshot {
		return s.labelled(lwsv1.SetNameLabelKey, set.GetName()).where(func(object client.Object) bool {
			return is[T](object) && object.GetLabels()[lwsv1.GroupIndexLabelKey] != ""
		})
	}
}

func crashContainer(ctx context.Context, c client.Client, pod client.Object) error {
	return c.Status().Patch(ctx, pod, podStatus(corev1.PodRunning, 1))
}

const disaggregatedTemplate = `
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata: {namespace: lws, name: split}
spec:
  roles:
    - name: prefill
      spec: &role
        replicas: 1
        networkConfig: {subdomainPolicy: Shared}
        rolloutStrategy: {type: RollingUpdate, rollingUpdateConfiguration: {maxUnavailable: 0, maxSurge: 1}}
        leaderWorkerTemplate:
          size: 1
          workerTemplate:
            spec: {containers: [{name: main, image: app}]}
    - name: decode
      spec: *role
`

// disaggregatedHistory is for the operator's third controller, whose children are LeaderWorkerSets.
func disaggregatedHistory(r *rand.Rand) []move {
	set := parse(disaggregatedTemplate)
	const image = "/spec/roles/0/spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image"
	return append(lifeOf(r, set, nil),
		edit("update", set, jsonPatch(`[{"op":"add","path":%q,"value":"app:2"}]`, image)),
		edit("scale", set, jsonPatch(`[{"op":"add","path":"/spec/roles/1/spec/replicas","value":2}]`)),
		// Its reconciler makes children for a terminating set too. So in the foreground
		// it fights the garbage collector, and plain controller-runtime never settles.
		deleteWith(set, metav1.DeletePropagationBackground),
	)
}
