package doctor

import (
	"context"
	"strings"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/operate/installed"
)

func (e *examination) permissions(ctx context.Context) error {
	for _, install := range e.Installs() {
		for _, account := range manifests.Accounts(install) {
			if err := e.account(ctx, account); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *examination) account(ctx context.Context, account manifests.Account) error {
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
	if len(missing) > 0 {
		e.find(Problem, e.reapply(), "%s may not %s", account.Name, strings.Join(missing, "; "))
	}
	return err
}
