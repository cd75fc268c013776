package installed

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/shared/kube"
)

type anyKind = kube.Resource[metav1.PartialObjectMetadata]

func builtIn(group, name string, namespaced bool) kube.Kind {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: name})
	return kube.Kind{Group: group, Version: "v1", Name: name, Plural: resource.Resource, Namespaced: namespaced}
}

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var (
	clusterRoles        = builtIn(rbac, "ClusterRole", false)
	clusterRoleBindings = builtIn(rbac, "ClusterRoleBinding", false)
	roles               = builtIn(rbac, "Role", true)
	roleBindings        = builtIn(rbac, "RoleBinding", true)
	policies            = builtIn(admission, "ValidatingAdmissionPolicy", false)
	networkPolicies     = builtIn("networking.k8s.io", "NetworkPolicy", true)
	policyBindings      = builtIn(admission, "ValidatingAdmissionPolicyBinding", false)
)

// wakersAndAccess are deleted first, so that a pod that is still draining cannot put a
// finalizer back. Here and in theRest, a kind is deleted before the kind that [witnessFor]
// gives for it, which is needed to tell which install an object belongs to.
func wakersAndAccess() []kube.Kind {
	return []kube.Kind{
		builtIn("monitoring.coreos.com", "PrometheusRule", true),
		knative.Triggers.Kind, knative.APIServerSources.Kind, knative.PingSources.Kind, knative.ContainerSources.Kind, knative.EventPolicies.Kind,
		builtIn("batch", "CronJob", true), clusterRoles, clusterRoleBindings, roles, roleBindings,
	}
}

// theRest are deleted after the finalizers are stripped. The declarations come last: they
// hold the mode, which a second run needs in order to finish an uninstall that failed.
func theRest() []kube.Kind {
	return []kube.Kind{
		ServiceAccounts.Kind, policyBindings, policies,
		networkPolicies, knative.Brokers.Kind, knative.Services.Kind, kube.Leases.Kind, kube.ConfigMaps.Kind,
	}
}

// Owned is an object that lull's manifests put in the cluster.
type Owned struct {
	Kind kube.Kind
	*metav1.PartialObjectMetadata
}

// Ref names the object.
func (o Owned) Ref() kube.Ref { return o.Kind.Ref(o.Namespace, o.Name) }

func (o Owned) remove(ctx context.Context, client *kube.Client, reason string) error {
	return kube.IgnoreNotFound(anyKind{Kind: o.Kind}.Delete(ctx, client, o.PartialObjectMetadata, reason))
}

// Owned lists this install's objects that match a selector, of every kind that
// lull renders, in the order in which to delete them.
func (c Connection) Owned(ctx context.Context, selector string) ([]Owned, error) {
	byKind, err := bulk.Map(ctx, slices.Concat(wakersAndAccess(), theRest()), func(kind kube.Kind) ([]Owned, error) {
		return c.ownedOf(ctx, c.Reader(), kind, selector)
	})
	return slices.Concat(byKind...), err
}

func (c Connection) ownedOf(ctx context.Context, client *kube.Client, kind kube.Kind, selector string) ([]Owned, error) {
	query := kube.Query{Namespace: c.Namespace, Labels: selector}
	witnesses, shared := witnessFor(kind)
	// A function's roles are in the namespaces that it works in.
	// An operator's Service and its policy are in the namespace of its Deployment.
	roams := kind == knative.Services.Kind || kind == networkPolicies
	if shared || roams {
		query.Namespace = metav1.NamespaceAll
	}
	objects, err := anyKind{Kind: kind}.List(ctx, client, query)
	if kube.IsMissingKind(err) {
		return nil, nil
	}
	var owned []Owned
	for _, object := range objects {
		if roams && cmp.Or(object.Labels[manifests.InstallLabel], object.Namespace) != c.Namespace {
			continue
		}
		// What Knative made from ours has our labels too, and goes with its owner.
		if object.DeletionTimestamp == nil && len(object.OwnerReferences) == 0 {
			owned = append(owned, Owned{Kind: kind, PartialObjectMetadata: object})
		}
	}
	if shared && len(owned) > 0 {
		return c.withoutOtherInstalls(ctx, owned, witnesses, selector)
	}
	return owned, err
}
