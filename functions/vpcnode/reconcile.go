package vpcnode

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const maxPasses = 5

// reconcile starts again from fresh reads whenever a write meets a rival's (VN-2).
func (v *invocation) reconcile(ctx context.Context, name string) error {
	if name == reapKey {
		return v.reap(ctx)
	}
	return function.Converge(maxPasses, func() error {
		err := v.reconcileOnce(ctx, name)
		if apierrors.IsNotFound(err) { // Only a write can say so.
			return fmt.Errorf("%w: %w", function.ErrStale, err)
		}
		return err
	})
}

func (v *invocation) reconcileOnce(ctx context.Context, name string) error {
	// Read the CNINode first (VN-1). A Node that is then missing has gone, and is not about to appear. The Node
	// also has any features that another copy saved on it before deleting the CNINode.
	cni, err := cniNodes.Get(ctx, v.provisioner, "", name)
	if err != nil {
		return err
	}
	node, err := kube.Nodes.Get(ctx, v.provisioner, "", name)
	if err != nil || isAnothers(cni, node) {
		return err
	}
	if cni != nil && cni.DeletionTimestamp == nil && node != nil {
		if err := cni.checkName(v.Cluster); err != nil {
			return err
		}
	}
	// An instance that has left may have leaked interfaces. A sweep reaps anyway.
	hasLeft := node == nil || (cni != nil && staleness(cni, node) != "") || wasJustReplaced(node, v.pass.Now())
	if hasLeft && !v.pass.InSweep {
		v.reapAt(v.pass.Now().Add(reapDelay))
	}
	if mustRetire(cni, node) {
		node, err = v.prepareSuccessor(ctx, cni, node)
		if err != nil {
			return err
		}
		gone, err := v.retire(ctx, cni, node)
		if err != nil || !gone {
			return err
		}
		cni = nil
	}
	if node == nil || node.DeletionTimestamp != nil {
		return nil
	}
	cni, err = v.ensureCNINode(ctx, cni, node)
	if err != nil {
		return err
	}
	return v.advertise(ctx, cni, node)
}

// prepareSuccessor does what must come before a CNINode goes, and returns the Node as it then is.
func (v *invocation) prepareSuccessor(ctx context.Context, cni *cniNode, node *corev1.Node) (*corev1.Node, error) {
	if node == nil {
		return nil, nil
	}
	var features []feature
	wanted := node.DeepCopy()
	if inheritsFeatures(cni, node) {
		features = cni.Spec.Features
		wanted = withSavedFeatures(node, features)
	}
	// The VPC CNI waits for a CNINode, so a stale one is better than none.
	if cni.DeletionTimestamp == nil && node.DeletionTimestamp == nil {
		if err := cniNodes.CheckCreate(ctx, v.provisioner, newCNINode(node, features, v.Cluster), cni); err != nil {
			return nil, err
		}
	}
	// Only the stale CNINode shows that an instance has left, and the timer for its leaks is stored after the
	// pass. Note it on the Node first, so that a crash in between still leads to a reap.
	if v.Reap && staleness(cni, node) != "" && !wasJustReplaced(node, v.pass.Now()) {
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, replacedAnnotation, timestamp(v.pass.Now()))
	}
	return v.patchNode(ctx, node, wanted, "its CNINode is being replaced")
}

// retire deletes a CNINode and removes our finalizer, and no other (VN-4, VN-5).
func (v *invocation) retire(ctx context.Context, cni *cniNode, node *corev1.Node) (gone bool, err error) {
	if cni.DeletionTimestamp == nil {
		if err := cniNodes.Delete(ctx, v.provisioner, cni, staleness(cni, node)); err != nil {
			return false, err
		}
		deleted := cni.UID
		cni, err = cniNodes.Get(ctx, v.provisioner, "", cni.Name)
		if err != nil || cni == nil {
			return err == nil, err
		}
		if cni.UID != deleted {
			return false, function.ErrStale
		}
	}
	const reason = "it is being deleted, and sweeps find its interfaces by their tags"
	released, err := cniNodes.RemoveFinalizer(ctx, v.provisioner, cni, finalizer, reason)
	if err != nil {
		return false, err
	}
	if len(released.Finalizers) > 0 {
		v.pass.Note("CNINode %s waits for the finalizers %q", cni.Name, released.Finalizers)
	}
	return len(released.Finalizers) == 0, nil
}

// ensureCNINode is for unmanaged nodes too, since the VPC CNI asks for a trunk through it (VN-6).
func (v *invocation) ensureCNINode(ctx context.Context, cni *cniNode, node *corev1.Node) (*cniNode, error) {
	if cni == nil || cni.Spec.Tags[clusterTag] == "" {
		if err := v.checkName(); err != nil {
			return nil, err
		}
	}
	if cni != nil {
		return cniNodes.Patch(ctx, v.provisioner, cni, wantedCNINode(cni, node, v.Cluster), kube.Edit{Reason: "it does not match its Node"})
	}
	features, saved := featuresOf(node)
	if !saved && node.Annotations[featuresAnnotation] != "" {
		v.pass.Note("Node %s: %s cannot be read, so restart its VPC CNI pod to add the features again", node.Name, featuresAnnotation)
	}
	return cniNodes.Create(ctx, v.provisioner, newCNINode(node, features, v.Cluster), "its Node has none")
}

// advertise gives a managed node its capacity, once it has all that the capacity needs (VN-7 to VN-16).
func (v *invocation) advertise(ctx context.Context, cni *cniNode, node *corev1.Node) error {
	role, err := v.roleOf(cni, node)
	if isMistyped(err) {
		v.pass.Warn(ctx, v.provisioner, function.Announcement{
			Kind: kube.Nodes.Kind, About: node, From: functionName,
			Reason: "InvalidConfig", Message: "its capacity is left as it is while " + err.Error(), Topic: err.Error(),
		})
		return nil
	}
	if err != nil || role == undecided {
		return err
	}
	if role == unmanaged {
		return v.publish(ctx, cni, node, verdict{why: "it is not managed"})
	}
	table, err := v.limits()
	if err != nil || (!v.pass.InSweep && table.needsNoLook(role, node)) {
		return err
	}
	found, err := (&setUp{invocation: v, cni: cni, node: node, role: role, table: table}).run(ctx)
	if errors.Is(err, errLeftAlone) {
		return nil
	}
	if err != nil {
		return err
	}
	return v.publish(ctx, cni, node, found)
}

// publish shows a verdict on the Node, with one Event for each new state (VN-15, VN-16).
func (v *invocation) publish(ctx context.Context, cni *cniNode, node *corev1.Node, found verdict) error {
	changed := found.state != stateOf(node)
	event := function.Announcement{Kind: kube.Nodes.Kind, About: node, From: functionName}
	// The trunk is attached whichever copy wins the patch, so announce it first. All copies give the Event the
	// same name, so there is one, even after a crash.
	if changed && found.key == podENICapacity {
		event.Reason, event.Message = "NodeTrunkInitiated", "the trunk interface is attached, and "+found.why
		event.Topic = fmt.Sprint(stateOf(node), found.state, cni.UID, cni.Generation)
		v.pass.Announce(ctx, v.provisioner, event)
	}
	if !found.showsOn(node) {
		if _, err := v.patchNode(ctx, node, found.appliedTo(node), found.why); err != nil {
			return err
		}
	}
	// A failure may rest on an old read, so only the copy whose patch succeeded announces it.
	if changed && found.outcome != "" && found.outcome != ready {
		event.Reason, event.Message, event.Topic = found.outcome, found.why, node.ResourceVersion
		v.pass.Warn(ctx, v.provisioner, event)
	}
	return nil
}

// patchNode uses the status subresource for annotations too, which spares the
// account the right to change a Node's spec.
func (v *invocation) patchNode(ctx context.Context, node, wanted *corev1.Node, reason string) (*corev1.Node, error) {
	return kube.Nodes.Patch(ctx, v.provisioner, node, wanted, kube.Edit{Reason: reason, Status: true})
}
