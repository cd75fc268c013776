package flowconfig

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const maxPasses = 3

// controller is the function with its settings applied.
type controller struct {
	policy
	maxUnavailable budget
	// counting lets one event at a time hold the lists of all pods and nodes. It
	// also guards lastCount.
	counting  *semaphore.Weighted
	lastCount census
}

// run is the work on one key.
type run struct {
	*controller
	pass *function.Pass
	key  string
	// pools are those that any node has. It is nil until all nodes were listed.
	pools sets.Set[corev1.ResourceName]
	// warned spares the nodes of a sweep from each repeating a warning that they share.
	warned *sync.Map
}

func (c *controller) newRun(pass *function.Pass, key string) *run {
	return &run{controller: c, pass: pass, key: key, warned: &sync.Map{}}
}

func (c *controller) reconcile(ctx context.Context, pass *function.Pass, key string) error {
	r := c.newRun(pass, key)
	if key == rolloutKey {
		return r.advance(ctx, outcome{})
	}
	name, isPod := strings.CutPrefix(key, c.namespace+"/"+podPrefix)
	done, err := r.converge(ctx, name, false)
	if err != nil && done.action == create {
		// The node may have joined since the census, and no pod will show that.
		return function.Join(err, r.forgetCount(ctx))
	}
	if err != nil {
		return err
	}
	// A node whose pod is now Ready, or that no longer wants one, may have been holding the rollout up. A pod's
	// event tells of that, or the node's own event if there is no pod.
	freesTurn := (isPod || done.seen.pod == nil) && done.standing == settled && slices.ContainsFunc(done.seen.agents, (*nodeAgent).active)
	if freesTurn || done.standing == waiting || done.standing == stranded {
		return r.advance(ctx, done)
	}
	return nil
}

// outcome is what a step saw and decided.
type outcome struct {
	verdict
	seen observation
	// refused means that the pod stays because its replacement was refused.
	refused bool
}

// converge treats one node from live reads. It replaces a pod that has to wait
// its turn only if hasTurn.
func (r *run) converge(ctx context.Context, name string, hasTurn bool) (done outcome, err error) {
	err = function.Converge(maxPasses, func() error {
		done, err = r.step(ctx, name, hasTurn)
		// A pod that no kubelet runs goes at once, which frees the name (FC-12).
		if err == nil && done.action == replace && !done.refused {
			done, err = r.step(ctx, name, false)
		}
		return err
	})
	return done, err
}

// step observes, decides and writes, once.
func (r *run) step(ctx context.Context, name string, hasTurn bool) (outcome, error) {
	seen, pod, err := r.observe(ctx, name)
	if err != nil {
		return outcome{}, err
	}
	done := outcome{verdict: r.decide(seen, r.pass.Now()), seen: seen}
	if done.action == roll && hasTurn {
		done.action = replace
	}
	r.report(ctx, done.verdict)
	switch done.action {
	case create:
		err = r.create(ctx, done)
	case adopt:
		err = r.adopt(ctx, pod, done.verdict)
	case remove:
		err = r.delete(ctx, pod, done.reason)
	case replace:
		done.refused, err = r.replace(ctx, pod, done)
	case leave, roll:
	}
	return done, err
}

func (r *run) create(ctx context.Context, due outcome) error {
	_, err := kube.Pods.Create(ctx, r.pass.Kube, r.newPod(due.seen.name, due.seen.node, *due.winner), due.reason)
	switch {
	case apierrors.IsAlreadyExists(err): // No event follows if it is a stranger's, so look again now (FC-7).
		return fmt.Errorf("%w: %w", function.ErrStale, err)
	case kube.IsRefused(err):
		r.warnRefused(ctx, due, err)
	}
	return err
}

func (r *run) adopt(ctx context.Context, pod *corev1.Pod, v verdict) error {
	adopted := labelled(pod)
	put(&adopted.Annotations, fingerprintAnnotation, r.template.fingerprint(*v.winner))
	_, err := kube.Pods.Patch(ctx, r.pass.Kube, pod, adopted, kube.Edit{Reason: v.reason})
	// A stock source does not report an unlabelled pod's deletion, so look again now.
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", function.ErrStale, err)
	}
	return err
}

// replace deletes the pod if the server would accept its successor (FC-18). A
// refusal is no failure: it has its Warning, and the engine's timer tries again.
func (r *run) replace(ctx context.Context, pod *corev1.Pod, due outcome) (refused bool, err error) {
	err = kube.Pods.CheckCreate(ctx, r.pass.Kube, r.newPod(due.seen.name, due.seen.node, *due.winner), pod)
	if kube.IsRefused(err) {
		r.warnRefused(ctx, due, err)
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, r.delete(ctx, pod, due.reason)
}

// delete labels the pod first, so that its end is seen (FC-13). The label goes in
// without a fingerprint: should the delete fail, the pod is still judged by what it is.
func (r *run) delete(ctx context.Context, pod *corev1.Pod, reason string) error {
	edit := kube.Edit{Reason: "the pod is about to be deleted, and only a labelled pod's deletion is seen"}
	pod, err := kube.Pods.Patch(ctx, r.pass.Kube, pod, labelled(pod), edit)
	if err == nil {
		err = kube.Pods.Delete(ctx, r.pass.Kube, pod, reason)
	}
	return kube.IgnoreNotFound(err)
}

func labelled(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	put(&pod.Labels, functionLabel, functionName)
	return pod
}

// report does all that a verdict asks for, short of writing a pod.
func (r *run) report(ctx context.Context, v verdict) {
	r.pass.WakeAt(v.wake)
	r.warn(ctx, v.warnings...)
}

func (r *run) warnRefused(ctx context.Context, due outcome, cause error) {
	r.warn(ctx, podRefused(due.winner.owner, due.seen.name, r.template.fingerprint(*due.winner), cause))
}

func (r *run) warn(ctx context.Context, warnings ...warning) {
	for _, w := range warnings {
		_, repeated := r.warned.LoadOrStore([...]string{string(w.about.UID), w.reason, w.topic}, true)
		if repeated {
			continue
		}
		r.pass.Warn(ctx, r.pass.Kube, function.Announcement{
			Kind: nodeAgents.Kind, About: w.about, From: functionName, Reason: w.reason, Message: w.message, Topic: w.topic,
		})
	}
}
