package installed

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/kube"
)

type anyKind = kube.Resource[metav1.PartialObjectMetadata]

func builtIn(group, name string, namespaced bool) kube.Kind {
	plural := strings.ToLower(name) + "s"
	if stem, found := strings.CutSuffix(plural, "cys"); found {
		plural = stem + "cies"
	}
	return kube.Kind{Group: group, Version: "v1", Name: name, Plural: plural, Namespaced: namespaced}
}

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var clusterRoleBindings = kube.Resource[rbacv1.ClusterRoleBinding]{Kind: builtIn(rbac, "ClusterRoleBinding", false)}

// wakersAndAccess go first, so that a copy that is still draining cannot put a
// finalizer back.
func wakersAndAccess() []kube.Kind {
	return []kube.Kind{
		builtIn("monitoring.coreos.com", "PrometheusRule", true),
		knative.Triggers.Kind, knative.APIServerSources.Kind, knative.PingSources.Kind, knative.ContainerSources.Kind, knative.EventPolicies.Kind,
		builtIn("batch", "CronJob", true), clusterRoleBindings.Kind, builtIn(rbac, "RoleBinding", true),
	}
}

// theRest ends with what holds the settings, so that a second run can finish
// what a first one began.
func theRest() []kube.Kind {
	return []kube.Kind{
		builtIn(rbac, "ClusterRole", false), builtIn(rbac, "Role", true), ServiceAccounts.Kind,
		builtIn(admission, "ValidatingAdmissionPolicyBinding", false), builtIn(admission, "ValidatingAdmissionPolicy", false),
		builtIn("networking.k8s.io", "NetworkPolicy", true), kube.ConfigMaps.Kind, knative.Brokers.Kind, knative.Services.Kind, kube.Leases.Kind,
	}
}

// Owned is an object that lull's manifests put in the cluster.
type Owned struct {
	Kind kube.Kind
	*metav1.PartialObjectMetadata
}

// Ref names the object.
func (o Owned) Ref() kube.Ref { return o.Kind.Ref(o.Namespace, o.Name) }

// Owned lists the objects that match a selector, of every kind that lull renders.
func (c Connection) Owned(ctx context.Context, selector string) ([]Owned, error) {
	var all []Owned
	for _, kind := range slices.Concat(wakersAndAccess(), theRest()) {
		owned, err := c.ownedOf(ctx, c.Reader(), kind, selector)
		if err != nil {
			return all, err
		}
		all = append(all, owned...)
	}
	return all, nil
}

func (c Connection) ownedOf(ctx context.Context, client *kube.Client, kind kube.Kind, selector string) ([]Owned, error) {
	query := kube.Query{Namespace: c.Namespace, Labels: selector}
	// A function's roles are in the namespaces that it works in.
	if kind.Group == rbac {
		query.Namespace = metav1.NamespaceAll
	}
	objects, err := anyKind{Kind: kind}.List(ctx, client, query)
	if kube.IsMissingKind(err) {
		return nil, nil
	}
	if err == nil && kind.Group == rbac && kind.Namespaced {
		objects, err = c.withoutOtherInstalls(ctx, objects, selector)
	}
	var owned []Owned
	for _, object := range objects {
		// What Knative made from ours has our labels too, and goes with its owner.
		if object.DeletionTimestamp == nil && len(object.OwnerReferences) == 0 {
			owned = append(owned, Owned{Kind: kind, PartialObjectMetadata: object})
		}
	}
	return owned, err
}

// withoutOtherInstalls drops the roles and bindings that lie beside an account of
// the same part in another namespace, such as those of a second quiet source.
func (c Connection) withoutOtherInstalls(
	ctx context.Context, objects []*metav1.PartialObjectMetadata, selector string,
) ([]*metav1.PartialObjectMetadata, error) {
	accounts, err := ServiceAccounts.Metadata().List(ctx, c.Reader(), kube.Query{Labels: selector})
	if err := unlessHidden(err); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(objects, func(object *metav1.PartialObjectMetadata) bool {
		return object.Namespace != c.Namespace && slices.ContainsFunc(accounts, func(account *metav1.PartialObjectMetadata) bool {
			return account.Namespace == object.Namespace && account.Labels[record.NameLabel] == object.Labels[record.NameLabel]
		})
	}), nil
}
