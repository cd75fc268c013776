package standin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

const (
	// noNode is where the pods are bound, so that no kubelet runs them.
	noNode = "lull-stand-in"
)

// Revision makes the Deployment and the Pod that Knative Serving would for a
// Service, so that watches see them come and go. They run nothing, on a real
// cluster too. It is not for concurrent use.
type Revision struct {
	applier         *apply.Applier
	namespace, name string
	template        corev1.PodTemplateSpec
	// pod is the name of the Pod, or empty at zero. next is that of the one to come, once it has been asked for.
	pod, next string
}

// NewRevision makes no call.
func NewRevision(applier *apply.Applier, service *knative.Service, generation int) *Revision {
	revision, spec := fmt.Sprintf("%s-%05d", service.Name, generation), service.Spec.Template.Spec
	labels := map[string]string{
		ownership.StandInLabel:          service.Name,
		declaration.KnativeServiceLabel: service.Name,

		"app":                               revision,
		"serving.knative.dev/configuration": service.Name,
		"serving.knative.dev/revision":      revision,

		"serving.knative.dev/configurationGeneration": strconv.Itoa(generation),
	}
	maps.Copy(labels, service.Spec.Template.Labels)
	own := spec.Containers[0]
	return &Revision{
		applier: applier, namespace: service.Namespace, name: revision + "-stand-in",
		template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{
				NodeName: noNode, ServiceAccountName: spec.ServiceAccountName, AutomountServiceAccountToken: new(false),
				Containers: []corev1.Container{{
					Name: own.Name, Image: own.Image, Resources: own.Resources, SecurityContext: own.SecurityContext,
				}},
			},
		},
	}
}

// NextPod is the name of the Pod that ScaleUp will make.
func (r *Revision) NextPod() string {
	r.next = cmp.Or(r.next, r.name+"-"+rand.String(5))
	return r.next
}

// ScaleUp makes a Pod, which becomes ready.
func (r *Revision) ScaleUp(ctx context.Context) error {
	if err := r.apply(ctx, r.deployment(1)); err != nil {
		return err
	}
	r.pod = r.NextPod()
	r.next = ""
	err := r.apply(ctx, &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.pod, Labels: r.template.Labels},
		Spec:       r.template.Spec,
	})
	if err != nil {
		return err
	}
	const running = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	_, err = r.pods().Patch(ctx, r.pod, types.MergePatchType, []byte(running), metav1.PatchOptions{}, "status")
	return err
}

// ScaleDown has the Pod terminate, and then go.
func (r *Revision) ScaleDown(ctx context.Context) error {
	if r.pod == "" {
		return nil
	}
	pod := r.pod
	r.pod = ""
	for _, grace := range []int64{corev1.DefaultTerminationGracePeriodSeconds, 0} {
		// A real cluster collects a pod whose node does not exist.
		err := kube.IgnoreNotFound(r.pods().Delete(ctx, pod, *metav1.NewDeleteOptions(grace)))
		if err != nil {
			return fmt.Errorf("delete Pod %s: %w", pod, err)
		}
	}
	return r.apply(ctx, r.deployment(0))
}

// Remove deletes the Service's stand-ins, those of an earlier process too.
func (r *Revision) Remove(ctx context.Context) error {
	ours := metav1.ListOptions{LabelSelector: ownership.StandInLabel + "=" + r.template.Labels[ownership.StandInLabel]}
	if err := r.pods().DeleteCollection(ctx, *metav1.NewDeleteOptions(0), ours); err != nil {
		return err
	}
	deployments := r.applier.Dynamic.Resource(appsv1.SchemeGroupVersion.WithResource("deployments"))
	return deployments.Namespace(r.namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, ours)
}

func (r *Revision) pods() dynamic.ResourceInterface {
	return r.applier.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(r.namespace)
}

// deployment is paused, so that a real cluster makes no ReplicaSet for it.
func (r *Revision) deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name, Labels: r.template.Labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Paused: true, Template: r.template,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{ownership.StandInLabel: r.template.Labels[ownership.StandInLabel]}},
		},
	}
}

func (r *Revision) apply(ctx context.Context, object manifests.Object) error {
	document, err := manifests.YAML([]manifests.Object{object})
	if err != nil {
		return err
	}
	return r.applier.Apply(ctx, document)
}
