package manifests

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// operatorAccount has what lull's process needs. It has the operator's own rules only if
// lull makes the account, and only in apply mode, since the operator is not run in plan mode.
func (r renderer) operatorAccount(fn config.Resolved) Account {
	account := Account{
		Component: fn.Name, Namespace: fn.Hosted.Namespace, Name: fn.Hosted.Account, Annotations: fn.AccountAnnotations,
		Permissions: r.permissions(fn, function.Spec{}),
	}
	switch {
	case fn.Hosted.Deployment != "":
		account.borrowedBy = r.Namespace
		account.Permissions = slices.Concat(account.Permissions, deploymentRights(fn, "list"))
	case fn.Access() == kube.Apply:
		account.Permissions = slices.Concat(fn.Spec.Permissions, account.Permissions)
	}
	return account
}

// deploymentRights are those on the Deployment's pods, and on its webhook configurations.
func deploymentRights(fn config.Resolved, verbs ...string) []function.Permission {
	permissions := []function.Permission{{Kind: kube.Pods.Kind, Verbs: verbs, Namespace: fn.Hosted.Namespace}}
	for kind, names := range fn.Hosted.Configurations() {
		permissions = append(permissions, function.Permission{Kind: kind, Verbs: verbs, Names: names})
	}
	return permissions
}

// relayRights let the source keep one EndpointSlice for each webhook's Service, and read its own Role, which owns those.
func (r renderer) relayRights(fn config.Resolved) (permissions []function.Permission) {
	for _, webhook := range fn.Hosted.Webhooks {
		permissions = append(permissions,
			function.Permission{
				Kind: declaration.EndpointSlices, Verbs: []string{"get", "create", "patch", "delete"},
				Namespace: fn.Hosted.Namespace, Names: []string{webhook.SliceName()},
			},
			function.Permission{
				Kind: kube.Kind{Group: rbacv1.GroupName, Plural: "roles"}, Verbs: []string{"get"},
				Namespace: fn.Hosted.Namespace, Names: []string{r.hosted(fn).SourceRole},
			})
	}
	return permissions
}

// hosted is what is declared of an operator, or nil for another function.
func (r renderer) hosted(fn config.Resolved) *declaration.Operator {
	if fn.Hosted == nil || len(fn.Hosted.Webhooks) == 0 {
		return fn.Hosted
	}
	hosted := *fn.Hosted
	hosted.SourceRole = installMeta(r.Namespace, fn.Name, hosted.Namespace, sourceRole(fn)).Name
	return &hosted
}

// sourcePermissions are what the quiet source needs for one function.
func (r renderer) sourcePermissions(fn config.Resolved) []function.Permission {
	switch {
	case fn.Hosted == nil:
		return declaration.WatchPermissions(fn.Spec.Watches)
	// An operator that is not run has no watches.
	case fn.Access() != kube.Apply:
		return nil
	case fn.Hosted.Deployment == "":
		return config.Watchable(fn.Spec.Permissions)
	}
	return slices.Concat(config.Watchable(fn.Spec.Permissions), deploymentRights(fn, "list", "watch"), r.relayRights(fn))
}
