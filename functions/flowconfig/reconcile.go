package flowconfig

import (
	"context"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const maxPasses = 3

// controller is the function with its settings applied.
type controller struct {
	policy
	maxUnavailable budget
	// turn is held from counting the unavailable pods to deleting a Ready one,
	// so that the invocations of one process cannot spend the same allowance.
	turn *semaphore.Weighted
}

// run is one invocation.
type run struct {
	*controller
	pass *function.Pass
	// fleet is the invocation's latest view of all nodes, if it needed one.
	fleet atomic.Pointer[fleet]
}

func (c *controller) reconcile(ctx context.Context, pass *function.Pass, key string) error {
	r := &run{controller: c, pass: pass}
	name, isPod := strings.CutPrefix(key, c.namespace+"/"+podPrefix)
	serving, err := r.converge(ctx, name)
	if err != nil || !isPod || !serving {
		return err
	}
	return r.advance(ctx)
}

// converge treats one node from live reads, and reports whether its pod is
// current and Ready.
func (r *run) converge(ctx context.Context, name string) (serving bool, err error) {
	err = function.Converge(maxPasses, func() error {
		done, err := r.step(ctx, name, false)
		if err == nil && done.action == roll {
			done, err = r.takeTurn(ctx, name)
		}
		// A pod that no kubelet runs goes at once, which frees the name (FC-12).
		if err == nil && done.action == replace {
			done, err = r.step(ctx, name, false)
		}
		serving = done.serving
		return err
	})
	return serving, err
}

// outcome is what a step did. Its action is roll only if that is still to do.
type outcome struct {
	action  action
	serving bool
}

// step observes, decides and writes, once. It replaces a pod that has to wait
// its turn only if hasTurn.
func (r *run) step(ctx context.Context, name string, hasTurn bool) (outcome, error) {
	seen, pod, err := r.observe(ctx, name)
	if err != nil {
		return outcome{}, err
	}
	v := r.decide(seen, r.pass.Now())
	if v.action == roll && hasTurn {
		v.action = replace
	}
	switch v.action {
	case create:
		_, err = kube.Pods.Create(ctx, r.pass.Kube, r.newPod(name, seen.node, *v.winner), v.reason)
		if apierrors.IsAlreadyExists(err) { // FC-7
			err = nil
		}
	case adopt:
		adopted := labelled(pod)
		put(&adopted.Annotations, fingerprintAnnotation, r.template.fingerprint(*v.winner))
		_, err = kube.Pods.Patch(ctx, r.pass.Kube, pod, adopted, kube.Edit{Reason: v.reason})
		// An unlabelled pod's deletion sends no event, so look again now.
		if apierrors.IsNotFound(err) {
			return outcome{action: replace}, nil
		}
	case remove, replace:
		err = kube.IgnoreNotFound(r.delete(ctx, pod, v.reason))
	case leave, roll:
	}
	r.warn(ctx, v.warnings)
	return outcome{action: v.action, serving: v.current && seen.pod.ready}, err
}

// delete is FC-13. The label goes in without a fingerprint: should the delete
// fail, the pod is still judged by what it is.
func (r *run) delete(ctx context.Context, pod *corev1.Pod, reason string) error {
	pod, err := kube.Pods.Patch(ctx, r.pass.Kube, pod, labelled(pod), kube.Edit{Reason: "the pod is about to be deleted, and only a labelled pod's deletion is seen"})
	if err != nil {
		return err
	}
	return kube.Pods.Delete(ctx, r.pass.Kube, pod, reason)
}

func labelled(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	put(&pod.Labels, functionLabel, functionName)
	return pod
}

// warn is FC-15.
func (r *run) warn(ctx context.Context, warnings []warning) {
	for _, w := range warnings {
		r.pass.Announce(ctx, r.pass.Kube, function.Announcement{
			Kind: deployments.Kind, About: w.about, From: functionName,
			Warning: true, Reason: w.reason, Message: w.message, Topic: w.node,
		})
	}
}
