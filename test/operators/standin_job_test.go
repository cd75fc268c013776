package operators

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// syncJob runs an indexed Job with a backoffLimit of 0, whose pods all run at once.
func (t *turn) syncJob(job *batchv1.Job) {
	pods := all[*corev1.Pod](t.ownedBy(job))
	wanted := int(*job.Spec.Parallelism)
	if *job.Spec.Suspend || slices.ContainsFunc(pods, hasFailed) {
		wanted = 0
	}
	for _, pod := range pods {
		if indexOf(pod) >= wanted && !hasEnded(pod) {
			t.remove(pod)
		}
	}
	for index := range wanted {
		// A real one has a random suffix. JobSet needs only that there is one.
		name := fmt.Sprintf("%s-%d-xxxxx", job.Name, index)
		// JobSet's webhook turns a follower away until its leader has a node.
		admissible := index == 0 || !isExclusive(job) || len(t.ownedBy(job).where(isPlacedLeader)) > 0
		if admissible && !t.hasPod(name) {
			t.createJobPod(job, name, index)
		}
	}
}

func (t *turn) createJobPod(job *batchv1.Job, name string, index int) {
	pod := newPod(job, name, &job.Spec.Template)
	pod.Labels[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
	pod.Annotations[batchv1.JobCompletionIndexAnnotation] = strconv.Itoa(index)
	pod.Spec.Hostname = fmt.Sprint(job.Name, "-", index)
	// The webhook's cache may not have seen the leader yet.
	t.wrote(retry(t.ctx, func(ctx context.Context) error { return t.Create(ctx, pod.DeepCopy()) }))
}

// reportJob keeps to the order of conditions that the API server demands of the real controller.
func (t *turn) reportJob(job *batchv1.Job) {
	reported := job.DeepCopy()
	status := &reported.Status
	countPods(status, all[*corev1.Pod](t.ownedBy(job)))
	if status.StartTime == nil && !*job.Spec.Suspend {
		status.StartTime = new(metav1.Now())
	}
	setCondition(status, batchv1.JobSuspended, *job.Spec.Suspend, "JobSuspended")
	podsAreOver := status.Active == 0 && *status.Terminating == 0
	switch {
	case status.Failed > 0:
		setCondition(status, batchv1.JobFailureTarget, true, batchv1.JobReasonBackoffLimitExceeded)
		setCondition(status, batchv1.JobFailed, podsAreOver, batchv1.JobReasonBackoffLimitExceeded)
	case status.Succeeded == *job.Spec.Completions && status.CompletionTime == nil:
		setCondition(status, batchv1.JobSuccessCriteriaMet, true, batchv1.JobReasonCompletionsReached)
		setCondition(status, batchv1.JobComplete, true, batchv1.JobReasonCompletionsReached)
		status.CompletionTime = new(metav1.Now())
	}
	t.report(job, reported)
}

func countPods(status *batchv1.JobStatus, pods []*corev1.Pod) {
	var active, ready, terminating, failed int32
	var completed []string
	for _, pod := range pods {
		switch {
		case hasFailed(pod):
			failed++
		case hasEnded(pod):
			completed = append(completed, strconv.Itoa(indexOf(pod)))
		case isTerminating(pod):
			terminating++
		case isRunning(pod):
			active++
			ready++
		default:
			active++
		}
	}
	status.Active, status.Ready, status.Terminating, status.Failed = active, &ready, &terminating, failed
	status.Succeeded, status.CompletedIndexes = int32(len(completed)), strings.Join(completed, ",")
}

// setCondition adds a condition only once it holds.
func setCondition(status *batchv1.JobStatus, kind batchv1.JobConditionType, holds bool, reason string) {
	condition := batchv1.JobCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	at := slices.IndexFunc(status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind })
	switch {
	case at < 0 && holds:
		status.Conditions = append(status.Conditions, condition)
	case at >= 0 && status.Conditions[at].Status != condition.Status:
		status.Conditions[at] = condition
	}
}

func hasFailed(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }
func hasEnded(pod *corev1.Pod) bool  { return hasFailed(pod) || pod.Status.Phase == corev1.PodSucceeded }

func indexOf(pod *corev1.Pod) int {
	index, _ := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation]) // The stand-in wrote it.
	return index
}
