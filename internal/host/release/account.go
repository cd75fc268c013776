package release

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/base/objectfile"
)

// Account is the name of the Deployment's ServiceAccount.
func (r *Release) Account() string {
	pod := r.Deployment.Spec.Template.Spec
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default")
}

// Namespace is where the Deployment runs, or empty if nothing says. Many charts
// write it only in their bindings.
func (r *Release) Namespace() string {
	if namespace := cmp.Or(r.Deployment.Namespace, r.namespace); namespace != "" {
		return namespace
	}
	var named []string
	for _, object := range r.Objects {
		if !IsBinding(object) {
			continue
		}
		binding, _ := objectfile.Decode[rbacv1.RoleBinding](object) // One that is malformed names none.
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == r.Account() && subject.Namespace != "" {
				named = appendNew(named, subject.Namespace)
			}
		}
	}
	if len(named) != 1 {
		return ""
	}
	return named[0]
}

// IsBinding reports whether an object is a RoleBinding or a ClusterRoleBinding.
func IsBinding(object objectfile.Object) bool {
	return object.GroupVersionKind().Group == rbacv1.GroupName && slices.Contains([]string{"RoleBinding", "ClusterRoleBinding"}, object.GetKind())
}

// Beside decodes the objects of one kind that the manifests put in the Deployment's namespace.
func Beside[T any](r *Release, group, kind string) ([]T, error) {
	namespace := r.Namespace()
	var found []T
	for _, object := range r.Objects {
		if object.GroupVersionKind().Group != group || object.GetKind() != kind || cmp.Or(object.GetNamespace(), namespace) != namespace {
			continue
		}
		decoded, err := objectfile.Decode[T](object)
		if err != nil {
			return nil, err
		}
		found = append(found, decoded)
	}
	return found, nil
}

// PullSecrets are those that the Deployment's pod gets: its own, or else its account's.
func (r *Release) PullSecrets() []corev1.LocalObjectReference {
	if own := r.Deployment.Spec.Template.Spec.ImagePullSecrets; len(own) > 0 {
		return slices.Clone(own)
	}
	accounts, _ := Beside[corev1.ServiceAccount](r, "", "ServiceAccount") // One that is malformed was never applied.
	var secrets []corev1.LocalObjectReference
	for _, account := range accounts {
		if account.Name == r.Account() {
			secrets = account.ImagePullSecrets
		}
	}
	return secrets
}
