package vpcnode

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestInstanceOf(t *testing.T) {
	for provider, want := range map[string]string{
		"aws:///eu-west-1a/" + i1:              i1,
		"aws://eu-west-1a/i-0123abcd":          "i-0123abcd",
		"aws:///eu-west-1a/i-0123abc":          "",
		"aws:///eu-west-1a/i-0123abc*":         "",
		"aws:///eu-west-1a/i-01*3abcd":         "",
		"aws:///eu-west-1a/" + i1 + "/":        "",
		"aws:///eu-west-1a/x/fargate-10-0-0-1": "",
		"gce://project/zone/" + i1:             "",
		"":                                     "",
	} {
		require.Equal(t, want, instanceOf(&corev1.Node{Spec: corev1.NodeSpec{ProviderID: provider}}), provider)
	}
}

func TestAnOwnerlessCNINodeIsKeptWhileTheInstanceIsUnknown(t *testing.T) {
	cni := &cniNode{}
	cni.Spec.Tags = tags{instanceTag: i1}
	require.Empty(t, staleness(cni, &corev1.Node{}))
}

func TestTheNodeTakesControlAndOtherOwnersStay(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "node"}}
	cni := &cniNode{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Node", Name: "n1", UID: "node"},
		{APIVersion: "example.com/v1", Kind: "Pool", Name: "p", UID: "pool", Controller: new(true)},
	}}}
	require.Equal(t, []metav1.OwnerReference{
		{APIVersion: "example.com/v1", Kind: "Pool", Name: "p", UID: "pool"},
		{APIVersion: "v1", Kind: "Node", Name: "n1", UID: "node", Controller: new(true)},
	}, wantedCNINode(cni, node, cluster).OwnerReferences)
}

func TestOnlyAStateOfThisInstanceSparesTheLook(t *testing.T) {
	table := limitTable{"m5.large": {trunking: true, branches: 9}}
	for _, row := range []struct {
		shown verdict
		want  bool
	}{
		{verdict{state: state{i1, "m5.large", ready}, capacity: capacity{podENICapacity, 9}}, true},
		{verdict{state: state{i1, "t3.medium", unsupported}}, true},
		{verdict{state: state{i1, "m5.large", ready}, capacity: capacity{podENICapacity, 8}}, false},
		{verdict{state: state{i2, "m5.large", ready}, capacity: capacity{podENICapacity, 9}}, false},
		{verdict{state: state{i1, "z9.large", ready}}, false},
		{verdict{state: state{i1, "m5.large", creationFailed}}, false},
		{verdict{state: state{i1, "m5.large", "Ready,more"}, capacity: capacity{podENICapacity, 9}}, false},
	} {
		node := row.shown.appliedTo(&corev1.Node{Spec: corev1.NodeSpec{ProviderID: "aws:///a/" + i1}})
		require.Equal(t, row.want, table.needsNoLook(withTrunk, node), row.shown.state)
	}
}

func TestAnAttemptLastsTenMinutes(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 30, 0, 0, time.UTC)
	for recorded, kept := range map[string]bool{
		"2026-01-02T03:20:00Z": true, "2026-01-02T03:19:59Z": false,
		"2026-01-02T03:30:30Z": true, "2026-01-02T03:32:00Z": false,
		"": false, "soon": false,
	} {
		require.Equal(t, map[bool]string{true: recorded, false: "2026-01-02T03:30:00Z"}[kept], currentAttempt(recorded, now))
	}
}

func TestAnyMentionClaimsABranch(t *testing.T) {
	const id = "eni-0123456789abcdef0"
	for annotation, want := range map[string]bool{
		naming(id): true, id: true, "eni-eni-" + id + "ff": true, `[{"eniId":"ENI-0123456789ABCDEF0`: true,
		naming("eni-00000000") + naming(id): true,
		"":                                  false, "eni-": false, id[:len(id)-1]: false, naming("eni-0123456789abcdef1"): false,
	} {
		seen := &census{claimed: map[string]bool{id: false}}
		seen.claim(annotation)
		require.Equal(t, map[string]bool{id: want}, seen.claimed, annotation)
	}
}

func TestScopeDoesNotRestOnEC2sFilters(t *testing.T) {
	for _, row := range []struct {
		found eni
		want  use
	}{
		{eni{vpc: "ours", description: branchDescription, tags: owned()}, asBranch},
		{eni{vpc: "ours", description: trunkDescription, tags: owned()}, asTrunk},
		{eni{vpc: "ours", tags: cniInterface(i1).Tags}, byCNI},
		{eni{vpc: "other", description: branchDescription, tags: owned()}, outOfScope},
		{eni{vpc: "ours", description: branchDescription, tags: ownerPair("prod-2")}, outOfScope},
		{eni{vpc: "ours", description: branchDescription, tags: owned("kubernetes.io/cluster/prod", "shared")}, outOfScope},
		{eni{vpc: "ours", description: branchDescription}, outOfScope},
		{eni{vpc: "ours", tags: tags{ownerTag: cniOwner, clusterTag: "prod-2"}}, outOfScope},
	} {
		require.Equal(t, row.want, useOf(row.found, cluster, "ours"), row.found)
	}
}
