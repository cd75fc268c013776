package preview

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/host/replica"
)

// The copy has no kubelet, no controller, and no webhook but the operator's own. This file says where that matters.

// runByOthers are the resources that do nothing until a controller of Kubernetes or a kubelet acts on them.
var runByOthers = []string{
	"pods", "persistentvolumeclaims", "deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps", "jobs.batch",
}

// waits says where the operator's next step depends on a pod or another controller.
func (s *session) waits(ctx context.Context, written []replica.Difference) ([]string, error) {
	watched := s.Activity().Watched
	awaited := sets.New[string]()
	for _, d := range written {
		isHeld := d.After != nil && d.After.GetDeletionTimestamp() != nil && isDeleted(d)
		isNewWork := d.After != nil && slices.Contains(runByOthers, d.Resource.String()) &&
			(d.Before == nil || isDeleted(d) || !reflect.DeepEqual(d.Before.Object["spec"], d.After.Object["spec"]))
		if isHeld || isNewWork {
			awaited.Insert(d.After.GetKind() + " " + path.Join(d.After.GetNamespace(), d.After.GetName()))
		}
	}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		err := replica.EachCopied(ctx, s.Replica, appsv1.SchemeGroupVersion.WithResource(strings.ToLower(kind)+"s"), func(w *workload) {
			if w.isRollingOut() && w.isOwnedWithin(watched) {
				awaited.Insert(kind + " " + path.Join(w.Namespace, w.Name))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	names := sets.List(awaited)
	switch {
	case len(names) == 0:
		return nil, nil
	case len(names) > 3:
		names = append(names[:3], fmt.Sprintf("and %d more", len(names)-3))
	}
	return []string{"what it would do once pods and other controllers have acted on " + strings.Join(names, ", ")}, nil
}

// workload is the part of a Deployment, StatefulSet or DaemonSet that tells of its rollout.
type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas *int `json:"replicas"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		ReadyReplicas      int   `json:"readyReplicas"`
		Desired            int   `json:"desiredNumberScheduled"`
		NumberReady        int   `json:"numberReady"`
	} `json:"status"`
}

// isRollingOut reports whether a workload waits for its controller or its pods. It is false if no controller has ever seen the
// workload, since the cluster may have none.
func (w *workload) isRollingOut() bool {
	lacksPods := w.Status.NumberReady < w.Status.Desired || (w.Spec.Replicas != nil && w.Status.ReadyReplicas < *w.Spec.Replicas)
	return w.Status.ObservedGeneration > 0 && (lacksPods || w.Status.ObservedGeneration < w.Generation)
}

// isOwnedWithin reports whether the workload's owner is in the API group of one of these resources.
func (w *workload) isOwnedWithin(resources sets.Set[schema.GroupResource]) bool {
	owner := metav1.GetControllerOfNoCopy(&w.ObjectMeta)
	return owner != nil && slices.ContainsFunc(resources.UnsortedList(), func(resource schema.GroupResource) bool {
		return resource.Group == schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	})
}

// unaskedWebhooks names the cluster's webhooks that would have had a say in some write.
// It finds none for a user who may not list them.
func (s *session) unaskedWebhooks(ctx context.Context, written []replica.Difference) []string {
	resources := sets.New[schema.GroupResource]()
	for _, d := range written {
		if len(changesOf([]replica.Difference{d}, nil)) > 0 {
			resources.Insert(d.Resource)
		}
	}
	if len(resources) == 0 {
		return nil
	}
	names := sets.New[string]()
	for _, plural := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
		// Both kinds have these fields.
		_ = replica.EachInCluster(ctx, s.Replica, admissionv1.SchemeGroupVersion.WithResource(plural), func(c *admissionv1.ValidatingWebhookConfiguration) {
			for _, webhook := range c.Webhooks {
				asked := s.webhooks.has(webhook)
				if !asked && slices.ContainsFunc(webhook.Rules, func(rule admissionv1.RuleWithOperations) bool { return covers(rule.Rule, resources) }) {
					names.Insert(webhook.Name)
				}
			}
		})
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"these webhooks were not asked, and may add defaults or refuse a change: " + strings.Join(sets.List(names), ", ")}
}

func covers(rule admissionv1.Rule, resources sets.Set[schema.GroupResource]) bool {
	return slices.ContainsFunc(resources.UnsortedList(), func(resource schema.GroupResource) bool {
		return sets.New(rule.APIGroups...).HasAny("*", resource.Group) && sets.New(rule.Resources...).HasAny("*", "*/*", resource.Resource)
	})
}
