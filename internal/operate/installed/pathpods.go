package installed

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/shared/kube"
)

// knativeItself checks Knative's Deployments. One that lull does not need may be scaled to zero.
func (s *survey) knativeItself(ctx context.Context) error {
	s.noKnative = true
	for _, project := range knative.Projects() {
		whole := Gap{Part: "Knative " + project.Name, OfKnative: true}
		deployments, err := s.deployments.List(ctx, kube.Deployments.Kind, project.Namespace)
		if err == nil && len(deployments) == 0 {
			s.unseen(whole, "if it runs in another namespace, check it there", "it has no Deployment in %s", project.Namespace)
			continue
		}
		s.noKnative = false
		if err != nil {
			err = s.unread(whole, kube.Deployments.Kind, project.Namespace, err)
		} else {
			err = s.project(ctx, project, deployments)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) project(ctx context.Context, project knative.Project, deployments []*appsv1.Deployment) error {
	partOf := func(name string) Gap {
		return Gap{Part: "Knative's " + name, OfKnative: true, Blocks: slices.Contains(project.Wakers, name)}
	}
	needed := slices.Concat(project.Wakers, project.Controllers)
	for _, name := range needed {
		if !slices.ContainsFunc(deployments, func(deployment *appsv1.Deployment) bool { return deployment.Name == name }) {
			gap := partOf(name)
			gap.Cause, gap.Fix = "is missing", "install Knative "+project.Name+" again"
			s.add(gap)
		}
	}
	for _, deployment := range deployments {
		isUp := WantsPods(deployment) && deployment.Status.AvailableReplicas > 0
		isSpare := !WantsPods(deployment) && !slices.Contains(needed, deployment.Name)
		if isUp || isSpare {
			continue
		}
		gap, err := s.unavailable(ctx, partOf(deployment.Name), deployment)
		if err != nil {
			return err
		}
		s.add(gap)
	}
	return nil
}

// WantsPods is false for a Deployment that is scaled to zero.
func WantsPods(deployment *appsv1.Deployment) bool {
	return deployment.Spec.Replicas == nil || *deployment.Spec.Replicas > 0
}

// unavailable says why a Deployment has no pod to count on.
func (s *survey) unavailable(ctx context.Context, gap Gap, deployment *appsv1.Deployment) (Gap, error) {
	if !WantsPods(deployment) {
		gap.Cause, gap.Fix = "is scaled to zero", s.Kubectl("-n", deployment.Namespace, "scale", "deployment", deployment.Name, "--replicas", "1")
		return gap, nil
	}
	gap.Cause = "has no available pod"
	gap.Pending = slices.ContainsFunc(deployment.Status.Conditions, func(condition appsv1.DeploymentCondition) bool {
		return condition.Type == appsv1.DeploymentAvailable && s.isRecent(condition.LastTransitionTime.Time)
	})
	return s.withRolloutFailure(ctx, gap, deployment)
}

// sourcePods checks a source's Deployment. own is the gap that the source's Ready condition shows, if hasOwn.
// It returns the more telling of the two: the Deployment's, unless the source itself has failed for good.
func (s *survey) sourcePods(ctx context.Context, part Gap, source *knative.AnyObject, own Gap, hasOwn bool) (_ Gap, found bool, _ error) {
	deployments, err := s.deployments.List(ctx, kube.Deployments.Kind, s.Namespace)
	if err != nil {
		return own, hasOwn, s.unread(Gap{Part: "the sources' pods"}, kube.Deployments.Kind, s.Namespace, err)
	}
	index := slices.IndexFunc(deployments, func(deployment *appsv1.Deployment) bool { return metav1.IsControlledBy(deployment, source) })
	if hasOwn && (index < 0 || own.Failed() || source.Status.ObservedGeneration != source.Generation) {
		return own, true, nil
	}
	if index < 0 {
		part.Cause = "has no Deployment"
		return part, true, nil
	}
	deployment := deployments[index]
	switch status := deployment.Status; {
	case !WantsPods(deployment) || status.AvailableReplicas == 0:
		part, err = s.unavailable(ctx, part, deployment)
	case !hasOwn && (status.ObservedGeneration != deployment.Generation || status.UpdatedReplicas < status.Replicas):
		part.Cause, part.Blocks, part.Pending = "has not finished rolling out", false, true
		part, err = s.withRolloutFailure(ctx, part, deployment)
	default:
		return own, hasOwn, nil
	}
	// A pod that waits for its sink is explained by the source's own condition.
	if hasOwn && part.Pending {
		return own, true, err
	}
	return part, true, err
}

// withRolloutFailure adds the reason to a gap if the Deployment's rollout has failed for good.
func (s *survey) withRolloutFailure(ctx context.Context, gap Gap, deployment *appsv1.Deployment) (Gap, error) {
	gap.Fix = s.Kubectl("-n", deployment.Namespace, "describe", "deployment", deployment.Name)
	if deployment.Status.ObservedGeneration != deployment.Generation {
		gap.Pending = true
		return gap, nil
	}
	for _, condition := range deployment.Status.Conditions {
		if (condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue) ||
			(condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse) {
			gap.Cause, gap.Pending = joinCauses(gap.Cause, condition.Message), false
			return gap, nil
		}
	}
	return s.withPodFailure(ctx, gap, deployment.Namespace, deployment.Spec.Selector)
}

// stuckReasons are those of a container that the kubelet has tried to start, and cannot.
var stuckReasons = []string{"CrashLoopBackOff", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"}

// withPodFailure adds why the newest of some pods cannot start, which their
// owner would report only at its deadline.
func (s *survey) withPodFailure(ctx context.Context, gap Gap, namespace string, owner *metav1.LabelSelector) (Gap, error) {
	selector, err := metav1.LabelSelectorAsSelector(owner)
	if err != nil {
		return gap, err
	}
	pods, err := kube.Pods.List(ctx, s.Reader(), kube.Query{Namespace: namespace, Labels: selector.String()})
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if len(pods) == 0 {
		return gap, unlessHidden(err)
	}
	newest := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, container := range newest.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil && slices.Contains(stuckReasons, waiting.Reason) {
			gap.Cause, gap.Pending = joinCauses(gap.Cause, waiting.Reason, waiting.Message), false
			gap.Fix = s.Kubectl("-n", namespace, "describe", "pod", newest.Name)
			break
		}
	}
	return gap, nil
}
