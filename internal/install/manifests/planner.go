package manifests

import (
	"slices"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

const plannerName = "planner"

// Planner is a Service that plans for all functions, and the read-only account that
// it needs. No source wakes it. A plan shows what that account reads, so it answers
// only those who can make a token of the account.
func Planner(install config.Install) (*knative.Service, []File) {
	install.Authentication = config.Authentication{Enabled: true}
	r := renderer{&install}
	options := config.DefaultOptions()
	options.MaxScale = 1
	variables := map[string]string{
		service.FunctionVariable: engine.All, service.ModeVariable: string(kube.Plan), service.NamespaceVariable: r.Namespace,
	}

	access := r.plannerAccount().Objects()
	for _, object := range access {
		// No install renders these objects, so with this label a prune would delete them.
		delete(object.GetLabels(), PartOfLabel)
	}
	variables = union(variables, r.authenticatorEnvironment(plannerName, record.Name(plannerName)))
	return r.service(plannerName, options, variables), []File{{"rbac.yaml", access}}
}

func (r renderer) plannerAccount() Account {
	account := Account{Component: plannerName, Namespace: r.Namespace, Name: record.Name(plannerName), Permissions: r.authenticatorPermissions()}
	for _, fn := range r.Selected {
		for _, permission := range Permissions(fn.Name, r.Namespace, fn.Spec, kube.Plan) {
			// It may not write a function's Lease either, or its plans would count as that function's sweeps.
			permission.Verbs = slices.DeleteFunc(permission.Verbs, func(verb string) bool { return verb != "get" && verb != "list" })
			// A namespace that settings choose may not exist yet, or may change
			// with the next `kn func deploy --env`.
			if len(permission.Names) == 0 {
				permission.Namespace = ""
			}
			account.Permissions = append(account.Permissions, permission)
		}
	}
	return account
}
