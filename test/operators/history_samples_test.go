package operators

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	samplev1 "k8s.io/sample-controller/pkg/apis/samplecontroller/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/test/lulltest"
	webv1 "lull.dev/lull/internal/test/operator/api/v1"
	"lull.dev/lull/internal/test/rig"
)

const sampleMain = "./internal/test/operator/cmd"

// sites is lull's own sample, built with some flags.
func sites(binary string, flags ...string) *operator {
	config := filepath.Join(rig.Root(), "internal/test/operator/config")
	return &operator{
		name: "sites",
		command: func(t *testing.T) []string {
			return []string{lulltest.Build(t, binary, ".", append(flags, sampleMain)...), "--leader-elect"}
		},
		crds: func(*testing.T) []string {
			return []string{filepath.Join(config, "crd/bases/web.example.com_sites.yaml")}
		},
		rules: func(t *testing.T) []rbacv1.PolicyRule { return rulesIn(t, filepath.Join(config, "rbac/role.yaml")) },
		kinds: []client.ObjectList{
			&webv1.SiteList{}, &appsv1.DeploymentList{}, &corev1.ServiceList{}, &corev1.SecretList{}, &corev1.ConfigMapList{},
		},
		unfinished: unfinishedSites,
		histories:  historiesOf(siteTemplate),
		actions: []action{
			rescale, deleteOwn[*appsv1.Deployment], deleteOwn[*corev1.Service], deleteOwn[*corev1.Secret], scaleItsDeployment,
			func(r *rand.Rand, site *unstructured.Unstructured) []move {
				return []move{edit("update", site, mergePatch(`{"spec":{"image":"app:%d"}}`, r.IntN(1000)))}
			},
			func(r *rand.Rand, site *unstructured.Unstructured) []move {
				content := parse(contentTemplate, site.GetName(), r.IntN(1000))
				return []move{lifeOf(r, content, nil)[0], deleteWith(content, metav1.DeletePropagationBackground)}
			},
		},
	}
}

const (
	siteTemplate    = `{apiVersion: web.example.com/v1, kind: Site, metadata: {namespace: sites, name: s%[1]d}, spec: {image: app, content: s%[1]d}}`
	contentTemplate = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: sites, name: %s}, data: {page: "%d"}}`
	fooTemplate     = `
apiVersion: samplecontroller.k8s.io/v1alpha1
kind: Foo
metadata: {namespace: foos, name: f%[1]d}
spec: {deploymentName: f%[1]d, replicas: 1}
`
)

func unfinishedSites(s snapshot) error {
	for _, site := range all[*webv1.Site](s) {
		var content map[string]string
		if found, ok := named[*corev1.ConfigMap](s, site.Spec.Content); ok {
			content = found.Data
		}
		digest := sha256.Sum256(fmt.Append(nil, content))
		deployment, deployed := named[*appsv1.Deployment](s, site.Name)
		done := !isTerminating(site) && site.Status.ObservedGeneration == site.Generation && len(s.ownedBy(site)) == 3 && deployed &&
			*deployment.Spec.Replicas == site.Spec.Replicas &&
			deployment.Spec.Template.Annotations["web.example.com/content"] == fmt.Sprintf("%x", digest[:4])
		if !done {
			return fmt.Errorf("it has yet to finish %s", nameOf(site))
		}
	}
	return nil
}

// sampleController is Kubernetes' own, on plain client-go. It logs no reconcile and elects no leader.
var sampleController = &operator{
	name:    "foos",
	command: func(t *testing.T) []string { return upstreamSample.onLoopback(t, "") },
	crds:    upstreamSample.crdFiles,
	rules: func(*testing.T) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{APIGroups: []string{"apps", samplev1.GroupVersion.Group}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	},
	maxSleep:   time.Hour,
	kinds:      []client.ObjectList{&samplev1.FooList{}, &appsv1.DeploymentList{}},
	unfinished: unfinishedFoos,
	histories:  historiesOf(fooTemplate),
	actions: []action{
		rescale, deleteOwn[*appsv1.Deployment], scaleItsDeployment,
		func(r *rand.Rand, foo *unstructured.Unstructured) []move {
			available := mergePatch(`{"status":{"replicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d}}`, 1+r.IntN(9))
			return []move{toOwn[*appsv1.Deployment](r, "report on", foo, func(ctx context.Context, c client.Client, deployment client.Object) error {
				return c.Status().Patch(ctx, deployment, available)
			})}
		},
	},
}

func unfinishedFoos(s snapshot) error {
	for _, foo := range all[*samplev1.Foo](s) {
		deployment, deployed := named[*appsv1.Deployment](s, foo.Name)
		reported := slices.ContainsFunc(foo.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Subresource == "status" })
		if !deployed || !reported || *deployment.Spec.Replicas != *foo.Spec.Replicas ||
			deployment.Status.AvailableReplicas != foo.Status.AvailableReplicas {
			return fmt.Errorf("it has yet to finish %s", nameOf(foo))
		}
	}
	return nil
}

func historiesOf(template string) func(*rand.Rand, [][]action) [][]move {
	return func(r *rand.Rand, hands [][]action) (histories [][]move) {
		for number, hand := range hands {
			set := parse(template, number)
			histories = append(histories, append(lifeOf(r, set, hand), deleteWith(set, metav1.DeletePropagationBackground)))
		}
		return histories
	}
}

func named[T client.Object](s snapshot, name string) (object T, found bool) {
	for _, object := range all[T](s) {
		if object.GetName() == name {
			return object, true
		}
	}
	return object, false
}

// toOwn does something to the child of one kind that has its parent's name.
func toOwn[T client.Object](r *rand.Rand, verb string, set client.Object, do func(context.Context, client.Client, client.Object) error) move {
	own := func(s snapshot) snapshot {
		return s.where(func(object client.Object) bool { return is[T](object) && object.GetName() == set.GetName() })
	}
	return toOne(r, fmt.Sprintf("%s the %T of %s", verb, *new(T), set.GetName()), own, do)
}

func rescale(r *rand.Rand, set *unstructured.Unstructured) []move {
	return []move{scale("scale", set, 2+r.IntN(5))}
}

func deleteOwn[T client.Object](r *rand.Rand, set *unstructured.Unstructured) []move {
	return []move{toOwn[T](r, "delete", set, deleteChild)}
}

func scaleItsDeployment(r *rand.Rand, set *unstructured.Unstructured) []move {
	return []move{toOwn[*appsv1.Deployment](r, "scale", set, func(ctx context.Context, c client.Client, deployment client.Object) error {
		return c.Patch(ctx, deployment, mergePatch(`{"spec":{"replicas":9}}`))
	})}
}
