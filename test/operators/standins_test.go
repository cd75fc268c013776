package operators

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// turn is one step of each stand-in, all decided from one snapshot. As in a real cluster, a
// pod takes several to start or end, and what a deleted object owned outlives it for a while.
type turn struct {
	client.Client
	ctx context.Context
	snapshot

	writes int
	err    error
}

// takeTurn reports whether any stand-in had something to do.
func (w *world) takeTurn(ctx context.Context, s snapshot) (bool, error) {
	t := &turn{Client: client.WithFieldOwner(w, "stand-in"), ctx: ctx, snapshot: s}
	for _, pod := range all[*corev1.Pod](s) {
		t.runPod(pod)
	}
	for _, object := range s {
		t.collectGarbage(object)
	}
	present := s.where(func(object client.Object) bool { return !isTerminating(object) })
	for _, set := range all[*appsv1.StatefulSet](present) {
		t.syncStatefulSet(set)
	}
	for _, job := range all[*batchv1.Job](present) {
		t.syncJob(job)
	}

	// The operators hear of pods through these counts, which therefore follow in the same turn.
	var err error
	t.snapshot, err = w.snapshot(ctx)
	if err != nil {
		return false, err
	}
	for _, set := range all[*appsv1.StatefulSet](present) {
		t.reportStatefulSet(set)
	}
	for _, job := range all[*batchv1.Job](present) {
		t.reportJob(job)
	}
	return t.writes > 0, t.err
}

// wrote takes the outcome of a write. The operator may have removed the object meanwhile.
func (t *turn) wrote(err error) {
	t.writes++
	t.err = errors.Join(t.err, client.IgnoreNotFound(err))
}

func (t *turn) remove(object client.Object, options ...client.DeleteOption) {
	if !isTerminating(object) {
		t.wrote(t.Delete(t.ctx, object, options...))
	}
}

// report writes what differs between the statuses of two copies of an object.
func (t *turn) report(before, after client.Object) {
	patch := client.MergeFrom(before)
	data, err := patch.Data(after)
	if err == nil && string(data) == "{}" {
		return
	}
	t.wrote(t.Status().Patch(t.ctx, after, patch))
}

const (
	rackLabel = "example.com/rack"
	racks     = 3
)

// rackName is also the name of the rack's one node.
func rackName(number uint32) string { return fmt.Sprint("rack-", number%racks) }

// runPod does the parts of the scheduler and the kubelet.
func (t *turn) runPod(pod *corev1.Pod) {
	switch {
	case isTerminating(pod):
		if *pod.DeletionGracePeriodSeconds > 0 {
			t.wrote(t.Delete(t.ctx, pod, client.GracePeriodSeconds(0)))
		}
	case pod.Spec.NodeName == "":
		node, chosen := pod.Spec.NodeSelector[rackLabel]
		if !chosen {
			node = rackName(crc32.ChecksumIEEE([]byte(pod.Name)))
		}
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: node}}
		t.wrote(t.SubResource("binding").Create(t.ctx, pod, binding))
		t.wrote(t.Status().Patch(t.ctx, pod.DeepCopy(), podStatus(corev1.PodRunning, 0)))
	}
}

// podStatus is what a kubelet reports. Only a running pod is ready.
func podStatus(phase corev1.PodPhase, restarts int) client.Patch {
	ready := corev1.ConditionFalse
	if phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	const status = `{"status":{"phase":%q,"conditions":[{"type":"Ready","status":%q}],` +
		`"containerStatuses":[{"name":"main","image":"app","imageID":"","ready":%t,"restartCount":%d}]}}`
	return client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, status, phase, ready, phase == corev1.PodRunning, restarts))
}

func isRunning(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

// collectGarbage does the garbage collector's part, in the background and in the foreground.
func (t *turn) collectGarbage(object client.Object) {
	dependents := t.ownedBy(object)
	if controllerutil.ContainsFinalizer(object, metav1.FinalizerDeleteDependents) && len(dependents) == 0 {
		t.wrote(t.Patch(t.ctx, object.DeepCopyObject().(client.Object), mergePatch(`{"metadata":{"finalizers":null}}`)))
	}
	ref := metav1.GetControllerOf(object)
	if ref == nil {
		return
	}
	at := slices.IndexFunc(t.snapshot, func(owner client.Object) bool { return owner.GetUID() == ref.UID })
	ownerWaits := at >= 0 && controllerutil.ContainsFinalizer(t.snapshot[at], metav1.FinalizerDeleteDependents)
	switch {
	case ownerWaits && len(dependents) > 0:
		t.remove(object, client.PropagationPolicy(metav1.DeletePropagationForeground))
	case ownerWaits || at < 0:
		t.remove(object, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// newPod is a pod of a template, before its controller has given it an identity.
func newPod(owner client.Object, name string, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = owner.GetNamespace(), name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GetObjectKind().GroupVersionKind())}
	return pod
}
