package flowconfig

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func nodeWith(capacity ...string) *nodeState {
	node := &corev1.Node{}
	withCapacity(capacity...)(node)
	return policy{}.stateOfNode(node)
}

func TestCount(t *testing.T) {
	for _, c := range []struct {
		pool, capacity string
		count          int64
		refused        bool
	}{
		{poolP, "1", 1, false}, {poolP, "2000m", 2, false}, {poolP, "1Ki", 1024, false}, {poolP, "0", 0, false},
		{poolP, "1500m", 0, true}, {poolP, "1n", 0, true}, {poolP, "1025", 0, true}, {poolP, "-1", 0, true}, {poolP, "1e30", 0, true},
		{"memory", "4", 0, false}, {"kubernetes.io/p", "4", 0, false}, {"a.kubernetes.io/p", "4", 0, false},
		{"requests.example.com/p", "4", 0, false}, {"example.com/p/q", "4", 0, false}, {"", "4", 0, false},
	} {
		count, refused := nodeWith(c.pool, c.capacity).count(corev1.ResourceName(c.pool))
		require.Equal(t, c.count, count, c)
		require.Equal(t, c.refused, refused, c)
	}
}

func TestAgeComesBeforeName(t *testing.T) {
	a, z := cr("a", poolP, "net"), cr("z", poolP, "net")
	require.Negative(t, oldestFirst(a, z))
	a.CreationTimestamp = metav1.NewTime(z.CreationTimestamp.Add(time.Second))
	require.Positive(t, oldestFirst(a, z))
}

func TestDecide(t *testing.T) {
	const inTemplate = "example.com/fpga"
	p := policy{template: parsed(t, strings.Replace(testTemplate, "memory: 200Mi", inTemplate+": 1", 1))}
	now := time.Now()
	// Each case starts from a current, Ready pod.
	type world struct {
		observation
		live *corev1.Pod
	}
	upstream := func(w *world) { w.live.Labels = nil; delete(w.live.Annotations, fingerprintAnnotation) }
	outdated := func(w *world) { w.live.Annotations[fingerprintAnnotation] = "other" }
	paused := func(w *world) { w.agents[0].Spec.Network = "" }
	limit := func(pairs ...string) func(*world) {
		return func(w *world) { w.live.Spec.Containers[0].Resources.Limits = resources(pairs...) }
	}
	ended := func(phase corev1.PodPhase, age time.Duration) func(*world) {
		return func(w *world) { w.live.Status.Phase, w.live.CreationTimestamp.Time = phase, now.Add(-age) }
	}
	type edits = []func(*world)
	// The pod claims what its template does, so every node has that too.
	onNode := func(capacity ...string) func(*world) {
		return func(w *world) { w.node = nodeWith(append(capacity, inTemplate, "1")...) }
	}
	pool := func(name string) func(*world) { return func(w *world) { w.agents[0].Spec.Pool = name } }
	elsewhere := func(pools ...corev1.ResourceName) func(*world) {
		return func(w *world) { w.pools = sets.New(pools...) }
	}
	ownedVia := func(version string) func(*world) {
		return func(w *world) { w.live.OwnerReferences[0].APIVersion = version }
	}
	unready := func(w *world) { w.live.Status.Conditions = nil }
	for name, c := range map[string]struct {
		edits edits
		want  action
	}{
		"current":                             {nil, leave},
		"outdated":                            {edits{outdated}, roll},
		"outdated and not Ready":              {edits{outdated, unready}, replace},
		"a webhook altered the limit":         {edits{limit(poolP, "2")}, leave},
		"outdated, with that altered limit":   {edits{outdated, limit(poolP, "2")}, roll},
		"owned by that kind in another group": {edits{outdated, ownedVia("example.com/v1")}, leave},
		"owned through another version":       {edits{outdated, ownedVia("flowconfig.intel.com/v2")}, roll},
		"owned and not controlled":            {edits{outdated, func(w *world) { w.live.OwnerReferences[0].Controller = nil }}, leave},
		"succeeded at 59 s":                   {edits{ended(corev1.PodSucceeded, 59*time.Second)}, leave},
		"succeeded at 60 s":                   {edits{ended(corev1.PodSucceeded, time.Minute)}, replace},
		"failed, young and outdated":          {edits{outdated, ended(corev1.PodFailed, 0)}, replace},
		"failed under a paused CR":            {edits{paused, ended(corev1.PodFailed, time.Hour)}, leave},
		"paused, with no VFs left":            {edits{paused, func(w *world) { w.node = nodeWith() }}, leave},
		"paused, with no node":                {edits{paused, func(w *world) { w.node = nil }}, remove},
		"the pool is emptied":                 {edits{pool(""), elsewhere(poolP)}, leave},
		"a pool that no node has":             {edits{pool(poolQ), elsewhere(poolP)}, leave},
		"a pool that other nodes have":        {edits{pool(poolQ), elsewhere(poolP, poolQ)}, remove},
		"a pool that other nodes may have":    {edits{pool(poolQ)}, leave},
		"a mistyped pool, and not Ready":      {edits{pool(poolQ), elsewhere(poolP), unready}, remove},
		"a mistyped pool, and the VFs went":   {edits{pool(poolQ), elsewhere(), onNode()}, remove},
		"the last node lost its VFs":          {edits{elsewhere(), onNode()}, remove},
		"outdated, in a dip of allocatable":   {edits{outdated, func(w *world) { w.node.allocatable = nil }}, leave},
		"fewer VFs, none of them allocatable": {edits{limit(poolP, "2"), upstream, func(w *world) {
			w.live.Annotations[networksAnnotation], w.node.allocatable = "net, net", nil
		}}, replace},
		"its VFs went and another CR wins": {edits{func(w *world) {
			w.node, w.agents = nodeWith(poolQ, "1", inTemplate, "1"), append(w.agents, cr("b", poolQ, "net"))
		}}, replace},
		"upstream's, with the template's resource": {edits{upstream}, adopt},
		"upstream's, with another pool too":        {edits{upstream, limit(poolP, "1", poolQ, "1")}, roll},
		"upstream's, without the pool":             {edits{upstream, limit()}, roll},
		"upstream's, without uft":                  {edits{upstream, func(w *world) { w.live.Spec.Containers[0].Name = "other" }}, roll},
		"upstream's, on another network":           {edits{upstream, func(w *world) { w.live.Annotations[networksAnnotation] = "old" }}, roll},
		"upstream's, for another count":            {edits{upstream, onNode(poolP, "2")}, replace},
		"upstream's, failed long ago":              {edits{upstream, ended(corev1.PodFailed, time.Hour)}, replace},
	} {
		t.Run(name, func(t *testing.T) {
			w := world{observation: observation{name: "n1", agents: []*nodeAgent{cr("a", poolP, "net")}}}
			onNode(poolP, "1")(&w)
			w.live = p.newPod("n1", w.node, claim{w.agents[0], 1})
			w.live.Spec.NodeName, w.live.Status = "n1", running()
			for _, edit := range c.edits {
				edit(&w)
			}
			w.pod = stateOfPod(w.live)
			require.Equal(t, c.want, p.decide(w.observation, now).action)
		})
	}
}

func TestPlacementNarrowsTheTemplates(t *testing.T) {
	const text = `
spec:
  nodeName: n9
  nodeSelector: {kubernetes.io/hostname: n9, zone: edge}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: a, operator: Exists}]
          - matchFields: [{key: metadata.name, operator: NotIn, values: [n9]}]
  initContainers: [{name: load, volumeMounts: [{name: iceddp, mountPath: /ddp}]}]
  containers: [{name: uft}]
`
	p := policy{template: parsed(t, text)}
	spec := p.newPod("n1", nodeWith(), claim{cr("a", poolP, "net"), 1}).Spec
	onN1 := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: "In", Values: []string{"n1"}}
	require.Equal(t, []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "a", Operator: "Exists"}}, MatchFields: []corev1.NodeSelectorRequirement{onN1}},
		{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "NotIn", Values: []string{"n9"}}, onN1}},
	}, spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
	require.Equal(t, map[string]string{"zone": "edge"}, spec.NodeSelector)
	require.Empty(t, spec.NodeName)
	require.Equal(t, "/firmware", spec.Volumes[0].HostPath.Path)
	require.Equal(t, parsed(t, text), p.template, "building a pod changed the template")
}
