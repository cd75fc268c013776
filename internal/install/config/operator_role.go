package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/runtime/authn"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// kubebuilderNamespace is the placeholder that kustomize replaces with the operator's own.
const kubebuilderNamespace = "system"

// roles works out what an operator's Roles and ClusterRoles grant.
type roles struct {
	objects []objectfile.Object
	// account is the one that the files bind. If it is empty, any ServiceAccount counts as the operator's.
	account string
	// home is that account's namespace in the files, and runsIn the one where the operator runs.
	home, runsIn string
	// bound holds the indexes of the objects that a binding has led to.
	bound map[int]bool

	permissions []function.Permission
	// urls are granted by rules that are left out.
	urls []string
	// unknown says what may grant more than the files show.
	unknown []string
}

// readRoles follows the bindings of the manifests, which may be nil, and of the files at
// paths. Where those files have no binding, all their roles are the operator's.
func readRoles(manifests *release.Release, paths []string, runsIn string) (*roles, error) {
	var given []objectfile.Object
	for _, path := range paths {
		found, err := release.ReadParts(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(found, isRole) && !slices.ContainsFunc(found, release.IsBinding) {
			return nil, fmt.Errorf("%s holds no Role or ClusterRole", path)
		}
		given = append(given, found...)
	}
	r := &roles{objects: given, home: kubebuilderNamespace, runsIn: runsIn, bound: map[int]bool{}}
	switch {
	case manifests != nil:
		r.objects, r.account, r.home = slices.Concat(manifests.Objects, given), manifests.Account(), runsIn
	case slices.ContainsFunc(given, func(object objectfile.Object) bool { return object.GetKind() == "Deployment" }):
		whole, err := release.Of(given, "")
		if err != nil {
			return nil, err
		}
		r.account, r.home = whole.Account(), cmp.Or(whole.Namespace(), r.home)
	}
	for _, object := range r.objects {
		if err := r.follow(object); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(given, release.IsBinding) {
		if err := r.grantUnbound(len(r.objects) - len(given)); err != nil {
			return nil, err
		}
	}
	switch {
	case len(r.permissions) > 0:
		return r, nil
	case manifests == nil:
		return nil, errors.New("name a file with the operator's rules, which Kubebuilder writes to config/rbac/role.yaml, or set operator.manifests")
	}
	return nil, fmt.Errorf("the manifests show no rule for the account %s/%s, so the source could follow none of its watches: name files with its roles",
		runsIn, r.account)
}

// isRole leaves the API group open, since the items of a list may have none.
func isRole(object objectfile.Object) bool {
	kind := object.GetKind()
	return slices.Contains([]string{"", rbacv1.GroupName}, object.GroupVersionKind().Group) &&
		(strings.EqualFold(kind, "Role") || strings.EqualFold(kind, "ClusterRole"))
}

// scope is the namespace in which a role or a binding holds, or empty for the whole cluster.
func (r *roles) scope(object objectfile.Object) string {
	switch namespace := object.GetNamespace(); {
	case strings.HasPrefix(strings.ToLower(object.GetKind()), "cluster"):
		return ""
	case namespace == "", namespace == kubebuilderNamespace, namespace == r.home:
		return r.runsIn
	default:
		return namespace
	}
}

func (r *roles) isOperator(subject rbacv1.Subject) bool {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return r.account == "" || (subject.Name == r.account && cmp.Or(subject.Namespace, r.home) == r.home)
	case rbacv1.GroupKind:
		return r.account != "" && slices.Contains([]string{"system:serviceaccounts", "system:serviceaccounts:" + r.home}, subject.Name)
	}
	return subject.Name == authn.Username(r.home, r.account)
}

// follow grants what an object binds to the operator, if it is a binding.
func (r *roles) follow(object objectfile.Object) error {
	if !release.IsBinding(object) {
		return nil
	}
	binding, err := objectfile.Decode[rbacv1.RoleBinding](object)
	if err != nil || !slices.ContainsFunc(binding.Subjects, r.isOperator) {
		return err
	}
	ref, scope := binding.RoleRef, r.scope(object)
	// Of two copies of a role, the later is what applying them leaves.
	for i, role := range slices.Backward(r.objects) {
		if isRole(role) && strings.EqualFold(role.GetKind(), ref.Kind) && role.GetName() == ref.Name && cmp.Or(r.scope(role), scope) == scope {
			return r.grant(i, scope, map[int]bool{})
		}
	}
	switch ref.Name {
	case "cluster-admin":
		all := []string{rbacv1.ResourceAll}
		return r.addRule(rbacv1.PolicyRule{APIGroups: all, Resources: all, Verbs: all}, scope)
	case "system:auth-delegator":
		create := []string{"create"}
		return cmp.Or(
			r.addRule(rbacv1.PolicyRule{APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"tokenreviews"}, Verbs: create}, scope),
			r.addRule(rbacv1.PolicyRule{APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"subjectaccessreviews"}, Verbs: create}, scope))
	}
	r.doubt("it is bound to the %.20s %.80q, which its files lack", ref.Kind, ref.Name)
	return nil
}

func (r *roles) grantUnbound(from int) error {
	for i := from; i < len(r.objects); i++ {
		if !isRole(r.objects[i]) || r.bound[i] {
			continue
		}
		if err := r.grant(i, r.scope(r.objects[i]), map[int]bool{}); err != nil {
			return err
		}
	}
	return nil
}

// grant adds the rules of one of the objects, and of those that it aggregates.
func (r *roles) grant(index int, scope string, seen map[int]bool) error {
	if seen[index] {
		return nil
	}
	seen[index], r.bound[index] = true, true
	object := r.objects[index]
	// A misspelt resourceNames would widen a rule. A ClusterRole has all the fields of a Role.
	role, err := objectfile.DecodeStrict[rbacv1.ClusterRole](object)
	if err != nil {
		return err
	}
	if scope != "" && !isLabel(scope) {
		return fmt.Errorf("%s: %.70q cannot be the name of a namespace", object.Position, scope)
	}
	for i, rule := range role.Rules {
		if err := r.addRule(rule, scope); err != nil {
			return fmt.Errorf("%s: rules[%d] %w", object.Position, i, err)
		}
	}
	if role.AggregationRule == nil {
		return nil
	}
	r.doubt("its ClusterRole %.80q aggregates others, and the cluster may have more of them than its files", role.Name)
	for _, written := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		if err != nil {
			return fmt.Errorf("%s: aggregationRule: %w", object.Position, err)
		}
		for i, part := range r.objects {
			if !isRole(part) || r.scope(part) != "" || !selector.Matches(labels.Set(part.GetLabels())) {
				continue
			}
			if err := r.grant(i, scope, seen); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *roles) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.unknown, text) {
		r.unknown = append(r.unknown, text)
	}
}

func (r *roles) addRule(rule rbacv1.PolicyRule, namespace string) error {
	if len(rule.NonResourceURLs) > 0 {
		r.urls = append(r.urls, rule.NonResourceURLs...)
		return nil
	}
	if len(rule.APIGroups) == 0 || len(rule.Resources) == 0 || len(rule.Verbs) == 0 || slices.Contains(rule.Resources, "") {
		return errors.New(`needs apiGroups, resources and verbs: the core group is ""`)
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			plural, subresource, _ := strings.Cut(resource, "/")
			r.permissions = append(r.permissions, function.Permission{
				Kind: kube.Kind{Group: group, Plural: plural}, Subresource: subresource,
				Verbs: rule.Verbs, Namespace: namespace, Names: rule.ResourceNames,
			})
		}
	}
	return nil
}

// warnings say where the operator or the source gets other rights than the files suggest.
func (r *roles) warnings(makesAccount bool) []string {
	var warnings []string
	if makesAccount && len(r.urls) > 0 {
		warnings = append(warnings, fmt.Sprintf("its role's nonResourceURLs are left out: if it needs %q, bind that yourself", r.urls))
	}
	for _, doubt := range r.unknown {
		warnings = append(warnings, doubt+": if it watches what such a role allows, it stays awake until operator.role names a file with that role")
	}
	if slices.ContainsFunc(Watchable(r.permissions), func(p function.Permission) bool { return covers(p, kube.Kind{Plural: "anything"}) }) {
		warnings = append(warnings, "its roles let it watch *, so in apply mode the shared source may read as much, with Secrets")
	}
	return warnings
}

// Watchable gives list and watch on whatever an operator's permissions let it watch, in the same namespaces.
func Watchable(permissions []function.Permission) []function.Permission {
	var watchable []function.Permission
	for _, p := range permissions {
		if p.Subresource == "" && (slices.Contains(p.Verbs, "watch") || slices.Contains(p.Verbs, rbacv1.VerbAll)) {
			p.Verbs = []string{"list", "watch"}
			watchable = append(watchable, p)
		}
	}
	return watchable
}

func covers(p function.Permission, kind kube.Kind) bool {
	return (p.Kind.Group == kind.Group || p.Kind.Group == rbacv1.APIGroupAll) && (p.Kind.Plural == kind.Plural || p.Kind.Plural == rbacv1.ResourceAll)
}
