package operators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	jobsetv1 "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"
)

// state is what two clusters must have in common: each object's JSON, by kind and name.
type state map[string]map[string]any

var (
	timePattern = regexp.MustCompile(`"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`)
	uidPattern  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// revisionNumber ends the name of a ControllerRevision, after its hash.
	revisionNumber = regexp.MustCompile(`^(ControllerRevision/.*)-\d+$`)
)

// identities names each UID after its object, and counts how many have had that name.
// So an owner reference to the wrong object differs, and so does a needless restart.
type identities map[types.UID]string

func (ids identities) note(s snapshot) {
	for _, object := range s {
		if ids[object.GetUID()] != "" {
			continue
		}
		name, count := nameOf(object)+"#", 1
		for _, other := range ids {
			if strings.HasPrefix(other, name) {
				count++
			}
		}
		ids[object.GetUID()] = fmt.Sprint(name, count)
	}
}

// stateOf leaves out only what the server generates, times, and what counts writes.
func (ids identities) stateOf(s snapshot) (state, error) {
	ids.note(s)
	objects := state{}
	for _, object := range s {
		data, err := json.Marshal(withoutCounters(object))
		if err != nil {
			return nil, err
		}
		text := timePattern.ReplaceAllString(string(data), `"a time"`)
		text = uidPattern.ReplaceAllStringFunc(text, func(uid string) string { return ids[types.UID(uid)] })
		var content map[string]any
		if err := json.Unmarshal([]byte(text), &content); err != nil {
			return nil, err
		}
		objects[stableName(nameOf(object))] = content
	}
	return objects, nil
}

func stableName(name string) string { return revisionNumber.ReplaceAllString(name, "$1") }

func withoutCounters(object client.Object) client.Object {
	object = object.DeepCopyObject().(client.Object)
	object.SetResourceVersion("")

	// Who manages an object matters to the next apply. The order is that of the times.
	managers := object.GetManagedFields()
	for i := range managers {
		managers[i].Time, managers[i].FieldsV1 = nil, nil
	}
	slices.SortFunc(managers, func(a, b metav1.ManagedFieldsEntry) int { return cmp.Compare(a.String(), b.String()) })

	switch typed := object.(type) {
	case *appsv1.ControllerRevision:
		// With a stale cache, LeaderWorkerSet stores one revision twice, under two numbers.
		typed.Name, typed.UID, typed.Revision = "", "", 0
	case *corev1.Secret:
		// The sample's are random.
		typed.Data = nil
	case *corev1.Service:
		if typed.Spec.ClusterIP != corev1.ClusterIPNone {
			typed.Spec.ClusterIP, typed.Spec.ClusterIPs = "", nil
		}
	case *appsv1.StatefulSet:
		// A partition may move in one write or in two.
		typed.Status.ObservedGeneration -= typed.Generation
		typed.Generation = 0
	case *lwsv1.LeaderWorkerSet:
		// Their order is that in which the reconciler happened to see each state.
		slices.SortFunc(typed.Status.Conditions, func(a, b metav1.Condition) int { return cmp.Compare(a.Type, b.Type) })
	case *jobsetv1.JobSet:
		// JobSet takes their order from a map.
		slices.SortFunc(typed.Status.ReplicatedJobsStatus, func(a, b jobsetv1.ReplicatedJobStatus) int { return cmp.Compare(a.Name, b.Name) })
	}
	return object
}

func TestTheComparisonSeesAllButGeneratedNamesAndTimes(t *testing.T) {
	// stateAfter is the state of a pod that owns a StatefulSet, with new UIDs each time.
	stateAfter := func(change func(identities, *corev1.Pod, *appsv1.StatefulSet)) state {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: uuid.NewUUID(), CreationTimestamp: metav1.Now()}}
		set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{
			Name: "a", UID: uuid.NewUUID(), OwnerReferences: []metav1.OwnerReference{{UID: pod.UID}},
			ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "lws"}},
		}}
		ids := identities{}
		change(ids, pod, set)
		s, err := ids.stateOf(snapshot{pod, set})
		require.NoError(t, err)
		return s
	}
	type set = appsv1.StatefulSet
	usual := stateAfter(func(identities, *corev1.Pod, *set) {})
	later := stateAfter(func(_ identities, p *corev1.Pod, _ *set) {
		p.CreationTimestamp, p.ResourceVersion = metav1.Unix(1, 0), "7"
	})
	require.Equal(t, usual, later)

	for name, change := range map[string]func(identities, *corev1.Pod, *set){
		"a label":         func(_ identities, p *corev1.Pod, _ *set) { p.Labels = map[string]string{"a": "b"} },
		"the spec":        func(_ identities, _ *corev1.Pod, s *set) { s.Spec.Replicas = new(int32(1)) },
		"the status":      func(_ identities, _ *corev1.Pod, s *set) { s.Status.ReadyReplicas = 1 },
		"a stale status":  func(_ identities, _ *corev1.Pod, s *set) { s.Generation = 1 },
		"a deletion":      func(_ identities, p *corev1.Pod, _ *set) { p.DeletionTimestamp = new(metav1.Now()) },
		"another owner":   func(_ identities, _ *corev1.Pod, s *set) { s.OwnerReferences[0].UID = uuid.NewUUID() },
		"another manager": func(_ identities, _ *corev1.Pod, s *set) { s.ManagedFields[0].Manager = "lull" },
		"a restart": func(ids identities, p *corev1.Pod, _ *set) {
			ids.note(snapshot{&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: p.Name, UID: uuid.NewUUID()}}})
		},
	} {
		require.NotEqual(t, usual, stateAfter(change), name)
	}
}
