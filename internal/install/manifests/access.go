package manifests

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Permissions is all that a function's account may do: what it declares, less
// the writes in plan mode, and its own record in either mode.
func Permissions(name, namespace string, spec function.Spec, mode kube.Mode) []function.Permission {
	if mode != kube.Apply {
		spec.Permissions = slices.DeleteFunc(slices.Clone(spec.Permissions), opensConnection)
	}
	return engine.Permissions(name, namespace, spec, mode)
}

// opensConnection reports whether even get would let an account act.
func opensConnection(permission function.Permission) bool {
	return slices.Contains([]string{"attach", "exec", "portforward", "proxy"}, permission.Subresource)
}

// finalizersKey is an annotation of a function's ServiceAccount. It vouches for
// the finalizers in the declaration, which more people may be able to write.
const finalizersKey = "lull.dev/finalizers"

func finalizersAnnotation(finalizers []function.Finalizer) map[string]string {
	if len(finalizers) == 0 {
		return nil
	}
	var entries []string
	for _, finalizer := range finalizers {
		entries = append(entries, finalizerEntry(finalizer))
	}
	return map[string]string{finalizersKey: strings.Join(entries, ",")}
}

func finalizerEntry(finalizer function.Finalizer) string {
	return finalizer.Kind.String() + "=" + finalizer.Name
}

// VouchesFor reports whether a function's account was rendered with a finalizer.
func VouchesFor(account *corev1.ServiceAccount, finalizer function.Finalizer) bool {
	return account != nil && slices.Contains(strings.Split(account.Annotations[finalizersKey], ","), finalizerEntry(finalizer))
}

// Leases are a function's empty record, with its own Lease first. They set none of
// the fields that the function writes, so a GitOps tool has nothing to revert.
func Leases(function, namespace string) (leases []*coordinationv1.Lease) {
	for _, name := range record.Names(function) {
		meta := objectMeta(function, namespace, name)
		leases = append(leases, &coordinationv1.Lease{TypeMeta: typeMeta("coordination.k8s.io/v1", "Lease"), ObjectMeta: meta})
	}
	return leases
}

// Account is a ServiceAccount and all that it may do.
type Account struct {
	// Component is the function, or other part, that it belongs to.
	Component       string
	Namespace, Name string
	Annotations     map[string]string
	Permissions     []function.Permission
	// borrowedBy is the namespace of the install, if the account is an operator's own.
	borrowedBy string
}

// Objects are the ServiceAccount, a ClusterRole, a Role for each namespace
// that the permissions name, and their bindings. An operator's own account is left out.
func (a Account) Objects() []Object {
	if a.borrowedBy != "" {
		return a.roles(record.Name(a.Component))
	}
	account := &corev1.ServiceAccount{TypeMeta: typeMeta("v1", "ServiceAccount"), ObjectMeta: objectMeta(a.Component, a.Namespace, a.Name)}
	account.Annotations = a.Annotations
	return append([]Object{account}, a.roles(a.Name)...)
}

// roles grants the account its permissions through roles and bindings of one name.
func (a Account) roles(name string) []Object {
	const apiVersion = rbacv1.GroupName + "/v1"
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: a.Name}}
	rules := a.rulesByNamespace()
	var objects []Object
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		meta := installMeta(cmp.Or(a.borrowedBy, a.Namespace), a.Component, namespace, name)
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name}
		if namespace == "" {
			role.Kind = "ClusterRole"
			objects = append(objects,
				&rbacv1.ClusterRole{TypeMeta: typeMeta(apiVersion, role.Kind), ObjectMeta: meta, Rules: rules[namespace]},
				&rbacv1.ClusterRoleBinding{
					TypeMeta: typeMeta(apiVersion, "ClusterRoleBinding"), ObjectMeta: meta,
					Subjects: subjects, RoleRef: role,
				})
		} else {
			objects = append(objects,
				&rbacv1.Role{TypeMeta: typeMeta(apiVersion, role.Kind), ObjectMeta: meta, Rules: rules[namespace]},
				&rbacv1.RoleBinding{TypeMeta: typeMeta(apiVersion, "RoleBinding"), ObjectMeta: meta, Subjects: subjects, RoleRef: role})
		}
	}
	return objects
}

func (a Account) rulesByNamespace() map[string][]rbacv1.PolicyRule {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, permission := range a.Permissions {
		rule := rbacv1.PolicyRule{
			APIGroups:     []string{permission.Kind.Group},
			Resources:     []string{path.Join(permission.Kind.Plural, permission.Subresource)},
			ResourceNames: permission.Names,
			Verbs:         permission.Verbs,
		}
		isSame := func(other rbacv1.PolicyRule) bool { return reflect.DeepEqual(rule, other) }
		if !slices.ContainsFunc(rules[permission.Namespace], isSame) {
			rules[permission.Namespace] = append(rules[permission.Namespace], rule)
		}
	}
	return rules
}
