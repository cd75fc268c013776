package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

// Unserved is a function that the quiet source or the dead-letter sink cannot serve.
type Unserved struct {
	Function, Cause string
}

// Unserved checks the functions' declarations, and in a whole installation
// those of other programs too. After an error it returns what it did find.
func (in *Installation) Unserved(ctx context.Context) ([]Unserved, error) {
	functions := slices.Clone(in.Functions)
	var unlisted error
	if in.Whole {
		var foreign []Member
		foreign, unlisted = in.foreignFunctions(ctx)
		functions = append(functions, foreign...)
	}
	var needs []access.Need
	for _, fn := range functions {
		needs = append(needs, in.sourceNeed(fn.Deployed))
	}
	missing, err := access.MissingOfEach(ctx, in.Cluster, needs)
	if err != nil {
		missing = make([][]string, len(needs))
	}
	var unserved []Unserved
	for i, fn := range functions {
		if cause := fn.whyUnserved(missing[i]); cause != "" {
			unserved = append(unserved, Unserved{Function: fn.Name, Cause: cause})
		}
	}
	return unserved, cmp.Or(unlisted, err)
}

// foreignFunctions are declarations that lack a function's name or labels.
func (in *Installation) foreignFunctions(ctx context.Context) ([]Member, error) {
	valid, invalid, err := declaration.List(ctx, in.Cluster, in.Namespace)
	var functions []Member
	for _, d := range valid {
		functions = append(functions, Member{Name: d.Name, Deployed: Deployed{Declaration: &d}})
	}
	for _, bad := range invalid {
		functions = append(functions, Member{Name: bad.Function, Deployed: Deployed{BadDeclaration: bad}})
	}
	return slices.DeleteFunc(functions, func(fn Member) bool { return in.Find(fn.Name) != nil }), err
}

func sourceAccount() string { return record.Name(manifests.QuietSource) }

// sourceNeed is what the quiet source must be allowed for a function. It has no permissions if that source does not serve it.
func (c Connection) sourceNeed(d Deployed) access.Need {
	need := access.Need{Namespace: c.Namespace, Account: sourceAccount()}
	if d.GetsTimers() {
		watches := slices.Concat(d.Declaration.Watches, d.LearntWatches())
		need.Permissions = slices.Concat(declaration.SourcePermissions(c.Namespace), declaration.WatchPermissions(watches))
	}
	return need
}

// whyUnserved gives "" for a function that is served. missing are the rights that the quiet source lacks for it.
func (d Deployed) whyUnserved(missing []string) string {
	switch {
	case d.BadDeclaration != nil:
		return d.BadDeclaration.Error()
	case d.Service != nil && d.Declaration == nil && d.undeclared == nil:
		return "it has no declaration, so no quiet source serves it, and the dead-letter sink does not know it"
	case len(missing) == 0:
		return ""
	}
	cause := fmt.Sprintf("the quiet source cannot watch for it: %s may not %s", sourceAccount(), strings.Join(missing, "; "))
	if len(d.LearntWatches()) > 0 {
		cause += " (the source gets what the roles in operator.manifests and operator.role let it watch)"
	}
	return cause
}
