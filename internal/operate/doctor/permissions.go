package doctor

import (
	"context"
	"slices"
	"strings"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func (e *examination) permissions(ctx context.Context) error {
	for _, install := range e.Installs() {
		// With no file, an install is one function's.
		outdated := e.File == nil && isFirstRelease(*e.Find(install.Selected[0].Name))
		for _, account := range manifests.Accounts(install) {
			if err := e.account(ctx, account, outdated); err != nil {
				return err
			}
		}
	}
	return nil
}

func isFirstRelease(fn installed.Function) bool {
	return fn.Exists() && fn.Declaration == nil && fn.BadDeclaration == nil
}

// account checks one account. An outdated one runs an image that needs less than ours.
func (e *examination) account(ctx context.Context, account manifests.Account, outdated bool) error {
	exists, err := installed.ServiceAccounts.Get(ctx, e.Reader(), account.Namespace, account.Name)
	if err != nil {
		return err
	}
	if exists == nil {
		fix := e.reapply()
		if fn := e.Find(account.Component); fn != nil && fn.Wanted.Hosted != nil && fn.Wanted.Hosted.Deployment != "" && fn.Wanted.Hosted.Account == account.Name {
			fix = "apply the operator's own manifests, since lull renders none of their objects"
		}
		e.find(Problem, fix, "the ServiceAccount %s/%s is missing", account.Namespace, account.Name)
		return nil
	}
	missing, err := access.Missing(ctx, e.Cluster, account.Namespace, account.Name, account.Permissions)
	if len(missing) == 0 {
		return err
	}
	vital := missing
	if outdated {
		vital, err = access.Missing(ctx, e.Cluster, account.Namespace, account.Name, repairs(account.Permissions))
	}
	if len(vital) > 0 {
		e.find(Problem, e.reapply(), "%s may not %s", account.Name, strings.Join(missing, "; "))
	} else {
		e.find(Warning, "to upgrade, "+e.reapply(), "%s is from an earlier release, and may not %s", account.Name, strings.Join(missing, "; "))
	}
	return err
}

// repairs are the writes that every release of a function needs.
func repairs(permissions []function.Permission) []function.Permission {
	var writes []function.Permission
	for _, permission := range permissions {
		permission.Verbs = slices.DeleteFunc(slices.Clone(permission.Verbs), func(verb string) bool {
			return slices.Contains([]string{"get", "list", "watch"}, verb) || verb == "create" && permission.Kind == kube.Leases.Kind
		})
		if permission.Kind != kube.Events.Kind {
			writes = append(writes, permission)
		}
	}
	return writes
}
