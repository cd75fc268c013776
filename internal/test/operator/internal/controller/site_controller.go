// Package controller holds the operator's reconcilers.
package controller

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	webv1 "lull.dev/lull/internal/test/operator/api/v1"
)

const (
	finalizer         = "web.example.com/crawlers"
	siteLabel         = "web.example.com/site"
	crawlerLabel      = "web.example.com/crawls"
	contentAnnotation = "web.example.com/content"

	contentIndex = ".spec.content"
	ownerIndex   = ".metadata.controller"
)

// SiteReconciler keeps a Site's children. Like many, it takes one step in a
// pass, and relies on the event of its own write for the next.
type SiteReconciler struct {
	client.Client
	Recorder record.EventRecorder
}

// SetupWithManager registers the indexes and the watches.
func (r *SiteReconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &webv1.Site{}, contentIndex, func(object client.Object) []string {
		return []string{object.(*webv1.Site).Spec.Content}
	})
	if err != nil {
		return err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, ownerIndex, func(object client.Object) []string {
		if owner := metav1.GetControllerOf(object); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&webv1.Site{}).
		Owns(&appsv1.Deployment{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.Service{}).
		Owns(&corev1.Secret{}, builder.OnlyMetadata).
		Owns(&corev1.Pod{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.sitesShowing)).
		Complete(r)
}

func (r *SiteReconciler) sitesShowing(ctx context.Context, content client.Object) []ctrl.Request {
	var sites webv1.SiteList
	err := r.List(ctx, &sites, client.InNamespace(content.GetNamespace()), client.MatchingFields{contentIndex: content.GetName()})
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "unable to list Sites")
		return nil
	}
	var requests []ctrl.Request
	for _, site := range sites.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&site)})
	}
	return requests
}

// Reconcile takes a Site's next step.
func (r *SiteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &webv1.Site{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !site.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.finalize(ctx, site)
	}
	if !controllerutil.ContainsFinalizer(site, finalizer) {
		controllerutil.AddFinalizer(site, finalizer)
		return ctrl.Result{}, r.Update(ctx, site)
	}
	if site.Status.Phase == "" {
		site.Status.Phase = "Pending"
		return ctrl.Result{}, r.Status().Update(ctx, site)
	}
	steps := []func(context.Context, *webv1.Site) error{r.keepToken, r.keepDeployment, r.keepService, r.keepCrawlers, r.publish}
	for _, step := range steps {
		if err := step(ctx, site); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: site.Spec.RecheckEvery.Duration}, nil
}

func (r *SiteReconciler) finalize(ctx context.Context, site *webv1.Site) error {
	if !controllerutil.ContainsFinalizer(site, finalizer) {
		return nil
	}
	err := r.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(site.Namespace), client.MatchingLabels{crawlerLabel: site.Name})
	if err != nil {
		return err
	}
	patch := client.MergeFrom(site.DeepCopy())
	controllerutil.RemoveFinalizer(site, finalizer)
	return r.Patch(ctx, site, patch)
}

func (r *SiteReconciler) keepToken(ctx context.Context, site *webv1.Site) error {
	existing := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	err := r.Get(ctx, client.ObjectKeyFromObject(site), existing)
	if !apierrors.IsNotFound(err) {
		return err
	}
	return r.createOwned(ctx, site, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name},
		StringData: map[string]string{"admin": rand.Text()},
	})
}

func (r *SiteReconciler) createOwned(ctx context.Context, site *webv1.Site, child client.Object) error {
	if err := ctrl.SetControllerReference(site, child, r.Scheme()); err != nil {
		return err
	}
	return r.Create(ctx, child)
}

// keepDeployment overwrites the server's defaults, so each pass sends an update
// that changes nothing.
func (r *SiteReconciler) keepDeployment(ctx context.Context, site *webv1.Site) error {
	var content corev1.ConfigMap
	err := r.Get(ctx, client.ObjectKey{Namespace: site.Namespace, Name: site.Spec.Content}, &content)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	digest := sha256.Sum256(fmt.Append(nil, content.Data))
	labels := map[string]string{siteLabel: site.Name}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err = ctrl.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		deployment.Spec.Replicas = &site.Spec.Replicas
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		deployment.Spec.Template = corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{contentAnnotation: fmt.Sprintf("%x", digest[:4])}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: site.Spec.Image}}},
		}
		return ctrl.SetControllerReference(site, deployment, r.Scheme())
	})
	return err
}

func (r *SiteReconciler) keepService(ctx context.Context, site *webv1.Site) error {
	owner := metav1ac.OwnerReference().
		WithAPIVersion(webv1.GroupVersion.String()).WithKind("Site").WithName(site.Name).WithUID(site.UID).WithController(true)
	spec := corev1ac.ServiceSpec().
		WithSelector(map[string]string{siteLabel: site.Name}).
		WithPorts(corev1ac.ServicePort().WithName("http").WithPort(80))
	wanted, err := json.Marshal(corev1ac.Service(site.Name, site.Namespace).WithOwnerReferences(owner).WithSpec(spec))
	if err != nil {
		return err
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	return r.Patch(ctx, service, client.RawPatch(types.ApplyPatchType, wanted), client.FieldOwner("sites"), client.ForceOwnership)
}

func (r *SiteReconciler) keepCrawlers(ctx context.Context, site *webv1.Site) error {
	var crawlers corev1.PodList
	err := r.List(ctx, &crawlers, client.InNamespace(site.Namespace), client.MatchingFields{ownerIndex: string(site.UID)})
	if err != nil {
		return err
	}
	for range site.Spec.Crawlers - len(crawlers.Items) {
		err := r.createOwned(ctx, site, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: site.Namespace, GenerateName: site.Name + "-crawler-", Labels: map[string]string{crawlerLabel: site.Name},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "crawler", Image: "crawler:1"}}},
		})
		if err != nil {
			return err
		}
	}
	for i := site.Spec.Crawlers; i < len(crawlers.Items); i++ {
		if err := r.Delete(ctx, &crawlers.Items[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (r *SiteReconciler) publish(ctx context.Context, site *webv1.Site) error {
	status := webv1.SiteStatus{Phase: "Published", ObservedGeneration: site.Generation}
	if site.Status == status {
		return nil
	}
	patch := client.MergeFrom(site.DeepCopy())
	site.Status = status
	if err := r.Status().Patch(ctx, site, patch); err != nil {
		return err
	}
	r.Recorder.Eventf(site, corev1.EventTypeNormal, "Published", "serving %s", site.Spec.Image)
	return nil
}
