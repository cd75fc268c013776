package authn

import (
	"context"
	"slices"
	"strings"

	"knative.dev/pkg/kmeta"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

// Declared stands, in place of an account's name, for the Trigger of every
// function in that namespace. The dead-letter sink's manifest thus names none.
const Declared = "@declared"

// TriggerAccount is the ServiceAccount that Eventing makes for a Trigger, and
// sends its events as.
func TriggerAccount(trigger string) string {
	return strings.ToLower(kmeta.ChildName(trigger, "-oidc-eventing.knative.dev-Trigger"))
}

// isTrigger reports whether user is the Trigger of a function in namespace. A
// long name is hashed, so an account does not tell its function.
func (a *Authenticator) isTrigger(ctx context.Context, namespace, user string) (bool, error) {
	if !strings.HasPrefix(user, Username(namespace, "")) {
		return false, nil
	}
	sends := func(name string) bool { return user == Username(namespace, TriggerAccount(record.Name(name))) }
	valid, invalid, err := declaration.List(ctx, a.cluster, namespace)
	// A declaration that is wrong or newer still shows that its function is installed.
	return slices.ContainsFunc(valid, func(d declaration.Declaration) bool { return sends(d.Name) }) ||
		slices.ContainsFunc(invalid, func(i declaration.Invalid) bool { return sends(i.Function) }), err
}
