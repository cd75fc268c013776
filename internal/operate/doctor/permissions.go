package doctor

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/operate/installed"
)

func (e *examination) permissions(ctx context.Context) error {
	existing := bulk.NewLists[metav1.PartialObjectMetadata](e.Reader(), "")
	var needs []access.Need
	for _, install := range e.Installs() {
		for _, account := range manifests.Accounts(install) {
			live, err := existing.Get(ctx, installed.ServiceAccounts.Kind, account.Namespace, account.Name)
			switch {
			case err != nil:
				return err
			case live == nil:
				e.missingAccount(account)
			default:
				needs = append(needs, access.Need{Namespace: account.Namespace, Account: account.Name, Permissions: account.Permissions})
			}
		}
	}
	missing, err := access.MissingOfEach(ctx, e.Cluster, needs)
	for i, verbs := range missing {
		if len(verbs) > 0 {
			e.find(Problem, e.reapply(), "%s may not %s", needs[i].Account, strings.Join(verbs, "; "))
		}
	}
	return err
}

func (e *examination) missingAccount(account manifests.Account) {
	fix := e.reapply()
	if fn := e.Find(account.Component); fn != nil && fn.Wanted.Hosted != nil && fn.Wanted.Hosted.Deployment != "" && fn.Wanted.Hosted.Account == account.Name {
		fix = "apply the operator's own manifests, since lull renders none of their objects"
	}
	e.find(Problem, fix, "the ServiceAccount %s/%s is missing", account.Namespace, account.Name)
}
