package vpcnode

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

// instanceOf is the id in a Node's providerID, or empty.
func instanceOf(node *corev1.Node) string {
	provider := node.Spec.ProviderID
	id := provider[strings.LastIndex(provider, "/")+1:]
	if !strings.HasPrefix(provider, "aws://") || !isResourceID(id, "i-") {
		return ""
	}
	return id
}

func osOf(node *corev1.Node) string { return cmp.Or(node.Labels[osLabel], node.Labels[betaOSLabel]) }

// isAnothers reports whether another controller runs this node's network (VN-3).
// Once the Node is gone, only the CNINode can say so. Either may be nil.
func isAnothers(cni *cniNode, node *corev1.Node) bool {
	if cni != nil && cni.Spec.ManagedBy != "" && cni.Spec.ManagedBy != upstreamManager {
		return true
	}
	return node != nil && slices.Contains([]string{"auto", "fargate", "hybrid"}, node.Labels[computeTypeLabel])
}

func isNode(owner metav1.OwnerReference) bool {
	return owner.APIVersion == kube.Nodes.APIVersion() && owner.Kind == kube.Nodes.Name
}

// staleness says why a CNINode is stale, or nothing if it is not (VN-4).
func staleness(cni *cniNode, node *corev1.Node) string {
	if node == nil {
		return "its Node is gone"
	}
	if slices.ContainsFunc(cni.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == node.UID }) {
		return ""
	}
	if slices.ContainsFunc(cni.OwnerReferences, isNode) {
		return "it belongs to an earlier Node of this name"
	}
	tagged, actual := cni.Spec.Tags[instanceTag], instanceOf(node)
	if tagged != "" && actual != "" && tagged != actual {
		return "it belongs to another instance"
	}
	return ""
}

func mustRetire(cni *cniNode, node *corev1.Node) bool {
	return cni != nil && (cni.DeletionTimestamp != nil || staleness(cni, node) != "")
}

// inheritsFeatures holds for as long as the instance is the same: the VPC CNI adds
// its features only when it starts, so they must outlive the CNINode (VN-5).
func inheritsFeatures(cni *cniNode, node *corev1.Node) bool {
	return node != nil && (staleness(cni, node) == "" || (instanceOf(node) != "" && cni.Spec.Tags[instanceTag] == instanceOf(node)))
}

func offersPodENIs(node *corev1.Node) bool {
	_, offered := node.Status.Capacity[podENICapacity]
	return offered
}

// withSavedFeatures saves an empty list only where [featuresOf] would otherwise infer a feature.
func withSavedFeatures(node *corev1.Node, features []feature) *corev1.Node {
	wanted := node.DeepCopy()
	delete(wanted.Annotations, featuresAnnotation)
	if len(features) > 0 || offersPodENIs(node) {
		text, _ := json.Marshal(append([]feature{}, features...)) // Strings always encode.
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, featuresAnnotation, string(text))
	}
	return wanted
}

// featuresOf gives those for a Node's new CNINode. If none were saved, or they cannot
// be read, capacity that no label explains shows that a trunk was asked for (VN-6).
func featuresOf(node *corev1.Node) (features []feature, saved bool) {
	if json.Unmarshal([]byte(node.Annotations[featuresAnnotation]), &features) == nil {
		return features, true
	}
	if _, labelled := node.Labels[trunkLabel]; offersPodENIs(node) && !labelled {
		return []feature{{Name: securityGroupsFeature}}, false
	}
	return nil, false
}

// wasJustReplaced reports whether a Node replaced another within the last sweep period, so that the old
// instance's leaks may not have been looked for yet (VN-23).
func wasJustReplaced(node *corev1.Node, now time.Time) bool {
	at, err := time.Parse(time.RFC3339, node.Annotations[replacedAnnotation])
	return err == nil && now.Sub(at).Abs() < sweepPeriod
}

func (c *cniNode) clone() *cniNode {
	clone := &cniNode{ObjectMeta: *c.DeepCopy(), Spec: c.Spec}
	clone.Spec.Tags = maps.Clone(c.Spec.Tags)
	return clone
}

// wantedCNINode repairs our fields of a CNINode that is not stale, and leaves the rest (VN-6).
func wantedCNINode(cni *cniNode, node *corev1.Node, cluster string) *cniNode {
	wanted := cni.clone()
	if !metav1.IsControlledBy(wanted, node) {
		wanted.OwnerReferences = slices.DeleteFunc(wanted.OwnerReferences, isNode)
		for i := range wanted.OwnerReferences {
			wanted.OwnerReferences[i].Controller = nil // There can be only one.
		}
		wanted.OwnerReferences = append(wanted.OwnerReferences, metav1.OwnerReference{
			APIVersion: kube.Nodes.APIVersion(), Kind: kube.Nodes.Name, Name: node.Name, UID: node.UID, Controller: new(true),
		})
	}
	if os := osOf(node); os != "" {
		metav1.SetMetaDataLabel(&wanted.ObjectMeta, osLabel, os)
	}
	if !slices.Contains(wanted.Finalizers, finalizer) {
		wanted.Finalizers = append(wanted.Finalizers, finalizer)
	}
	if wanted.Spec.Tags == nil {
		wanted.Spec.Tags = tags{}
	}
	wanted.Spec.Tags[clusterTag] = cluster
	if id := instanceOf(node); id != "" {
		wanted.Spec.Tags[instanceTag] = id
	}
	return wanted
}

func newCNINode(node *corev1.Node, features []feature, cluster string) *cniNode {
	fresh := &cniNode{}
	fresh.Name, fresh.Spec.Features = node.Name, features
	return wantedCNINode(fresh, node, cluster)
}
