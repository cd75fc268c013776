// Package installed reads what lull has in a cluster. It never calls a
// function's Service, so it works while all are at zero.
package installed

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// ServiceAccounts is a kind that only commands read.
var ServiceAccounts = kube.Resource[corev1.ServiceAccount]{Kind: builtIn("", "ServiceAccount", true)}

// ownLabel selects all that lull installs.
const ownLabel = record.PartOfLabel + "=" + record.PartOf

// Connection is a user's access to lull's namespace in one cluster.
type Connection struct {
	engine.Runtime
	Config *rest.Config
	// Concurrency is how many calls may be in flight.
	Concurrency int
	// Limits and Progress are for an operator that a plan or a forecast runs on this machine.
	Limits   preview.Limits
	Progress io.Writer
	// CommandName is the name by which the user runs this program, for the commands that messages suggest.
	CommandName string
	// ClusterFlags are those that chose the cluster and the user, quoted for a
	// shell. Suggested commands repeat them, so that none can reach another.
	ClusterFlags []string
}

// Reader is a client that cannot write.
func (c Connection) Reader() *kube.Client { return c.Cluster.NewClient(kube.Plan) }

// Suggest spells one of the program's commands, for this cluster and namespace.
func (c Connection) Suggest(args ...string) string {
	if c.Namespace != config.DefaultNamespace {
		args = slices.Concat(args, []string{"-n", c.Namespace})
	}
	return strings.Join(slices.Concat([]string{c.CommandName}, ShellWords(args), c.ClusterFlags), " ")
}

// Kubectl spells a kubectl command for this cluster.
func (c Connection) Kubectl(args ...string) string {
	return strings.Join(slices.Concat([]string{"kubectl"}, ShellWords(args), c.ClusterFlags), " ")
}

// ShellWords quotes the words that need it. An object's name may hold almost any text.
func ShellWords(words []string) []string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@"
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = sender.Quote(word)
		}
	}
	return quoted
}

// OwnObjects selects the objects of the named functions, or all of lull's.
func OwnObjects(names ...string) string {
	if len(names) == 0 {
		return ownLabel
	}
	return fmt.Sprintf("%s,%s in (%s)", ownLabel, record.NameLabel, strings.Join(names, ","))
}

// accountsElsewhere lists the accounts that the named functions, or any, have in
// other namespaces. It finds none for a user who may not look.
func (c Connection) accountsElsewhere(ctx context.Context, names ...string) ([]*metav1.PartialObjectMetadata, error) {
	accounts, err := ServiceAccounts.Metadata().List(ctx, c.Reader(), kube.Query{Labels: OwnObjects(names...)})
	return slices.DeleteFunc(accounts, func(account *metav1.PartialObjectMetadata) bool { return account.Namespace == c.Namespace }), unlessHidden(err)
}

// elsewhere gives the namespaces of [Connection.accountsElsewhere], sorted.
func (c Connection) elsewhere(ctx context.Context, names ...string) ([]string, error) {
	accounts, err := c.accountsElsewhere(ctx, names...)
	var namespaces []string
	for _, account := range accounts {
		namespaces = append(namespaces, account.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), err
}

func (c Connection) installedIn(name string, namespaces ...string) error {
	return fmt.Errorf("%s is installed in the namespace %s, not %s: pass -n %s, or name other functions",
		name, strings.Join(namespaces, " and in "), c.Namespace, strings.Join(namespaces, " or -n "))
}

// nothingInstalled is the error for a namespace with no function in it.
func (c Connection) nothingInstalled(ctx context.Context) error {
	advice := "pass -n, or apply `" + c.CommandName + " manifests`"
	// This search only improves the advice, so its own error is ignored.
	if namespaces, _ := c.elsewhere(ctx); len(namespaces) > 0 {
		advice = "pass -n " + strings.Join(namespaces, " or -n ")
	}
	return fmt.Errorf("no function is installed in the namespace %s: %s", c.Namespace, advice)
}

// optional gives nil for an object that is missing, forbidden, or of a kind that the cluster lacks.
func optional[T any](ctx context.Context, c Connection, resource kube.Resource[T], name string) (*T, error) {
	object, err := resource.Get(ctx, c.Reader(), c.Namespace, name)
	return object, unlessHidden(err)
}

// unlessHidden is nil for a kind that the cluster lacks or the user may not read.
func unlessHidden(err error) error {
	if kube.IsMissingKind(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
