package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// kubebuilderNamespace is the placeholder that kustomize replaces with the operator's own.
const kubebuilderNamespace = "system"

// roles is what an operator's Roles and ClusterRoles grant.
type roles struct {
	permissions []function.Permission
	// urls are granted by rules that are left out.
	urls []string
}

// readRoles puts a Role that names no real namespace in namespace, where the operator runs.
func readRoles(paths []string, namespace string) (roles, error) {
	var r roles
	for _, path := range paths {
		objects, err := objectfile.Read(path)
		if err != nil {
			return r, err
		}
		if len(objects) == 0 {
			return r, fmt.Errorf("%s is empty", path)
		}
		for _, object := range objects {
			role, err := decodeRole(object)
			if err != nil {
				return r, err
			}
			if err := r.add(role, namespace); err != nil {
				return r, fmt.Errorf("%s: %w", object.Position, err)
			}
		}
	}
	if len(r.permissions) == 0 {
		return r, errors.New("name a file with the operator's rules: Kubebuilder writes config/rbac/role.yaml")
	}
	return r, nil
}

// decodeRole takes a Role too, whose fields a ClusterRole has.
func decodeRole(object objectfile.Object) (rbacv1.ClusterRole, error) {
	// A whole install's manifest also has the roles of the operator's users.
	if kind := object.GetKind(); !strings.EqualFold(kind, "Role") && !strings.EqualFold(kind, "ClusterRole") {
		return rbacv1.ClusterRole{}, fmt.Errorf("%s: its kind is %.60q: give only the operator's own Roles and ClusterRoles, which lull binds itself",
			object.Position, kind)
	}
	// A misspelt resourceNames would widen a rule.
	return objectfile.DecodeStrict[rbacv1.ClusterRole](object)
}

func (r *roles) add(role rbacv1.ClusterRole, ownNamespace string) error {
	if role.AggregationRule != nil {
		return errors.New("it aggregates other roles: name their files in its place")
	}
	namespace := role.Namespace
	switch {
	case !strings.EqualFold(role.Kind, "Role"):
		namespace = ""
	case namespace == "", namespace == kubebuilderNamespace:
		namespace = ownNamespace
	case !isLabel(namespace):
		return fmt.Errorf("%.70q cannot be the name of a namespace", namespace)
	}
	for i, rule := range role.Rules {
		if err := r.addRule(rule, namespace); err != nil {
			return fmt.Errorf("rules[%d] %w", i, err)
		}
	}
	return nil
}

func (r *roles) addRule(rule rbacv1.PolicyRule, namespace string) error {
	if len(rule.NonResourceURLs) > 0 {
		r.urls = append(r.urls, rule.NonResourceURLs...)
		return nil
	}
	if len(rule.APIGroups) == 0 || len(rule.Resources) == 0 || len(rule.Verbs) == 0 || slices.Contains(rule.Resources, "") {
		return errors.New(`needs apiGroups, resources and verbs: the core group is ""`)
	}
	verbs := rule.Verbs
	// Plan mode keeps only the verbs that it knows to be reads.
	if slices.Contains(verbs, rbacv1.VerbAll) {
		verbs = []string{rbacv1.VerbAll, "get", "list"}
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			plural, subresource, _ := strings.Cut(resource, "/")
			r.permissions = append(r.permissions, function.Permission{
				Kind: kube.Kind{Group: group, Plural: plural}, Subresource: subresource,
				Verbs: verbs, Namespace: namespace, Names: rule.ResourceNames,
			})
		}
	}
	return nil
}

func (r roles) warnings(watches []function.Watch) []string {
	var warnings []string
	if len(r.urls) > 0 {
		warnings = append(warnings, "its role's nonResourceURLs are left out: if it needs "+strings.Join(r.urls, ", ")+", bind that yourself")
	}
	if r.grants("get", kube.Kind{Plural: rbacv1.ResourceAll}) {
		warnings = append(warnings, "its role grants get on *, which allows exec and proxy even in plan mode: name the resources")
	}
	for _, watch := range watches {
		warning := fmt.Sprintf("it watches %s, which its role may not list: generate the role and the declaration again", watch.Kind)
		if !r.grants("list", watch.Kind) && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func (r roles) grants(verb string, kind kube.Kind) bool {
	return slices.ContainsFunc(r.permissions, func(p function.Permission) bool {
		inGroup := p.Kind.Group == kind.Group || p.Kind.Group == rbacv1.APIGroupAll
		isKind := p.Kind.Plural == kind.Plural || p.Kind.Plural == rbacv1.ResourceAll
		return inGroup && isKind && p.Subresource == "" && slices.Contains(p.Verbs, verb)
	})
}
