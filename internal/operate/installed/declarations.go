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
	var unserved []Unserved
	var errs []error
	functions := slices.Clone(in.Functions)
	if in.Whole {
		foreign, err := in.foreignFunctions(ctx)
		functions = append(functions, foreign...)
		errs = append(errs, err)
	}
	for _, fn := range functions {
		cause, err := in.whyUnserved(ctx, fn.Deployed)
		errs = append(errs, err)
		if cause != "" {
			unserved = append(unserved, Unserved{Function: fn.Name, Cause: cause})
		}
	}
	return unserved, cmp.Or(errs...)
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

// whyUnserved gives "" for a function that is served.
func (in *Installation) whyUnserved(ctx context.Context, d Deployed) (string, error) {
	switch {
	case d.BadDeclaration != nil:
		return d.BadDeclaration.Error(), nil
	case d.Service != nil && d.Declaration == nil && d.undeclared == nil:
		return "it has no declaration, so no quiet source serves it, and the dead-letter sink does not know it", nil
	case d.GetsTimers():
		return in.missingSourceRights(ctx, d)
	}
	return "", nil
}

func (in *Installation) missingSourceRights(ctx context.Context, d Deployed) (string, error) {
	account := record.Name(manifests.QuietSource)
	learnt := d.LearntWatches()
	needed := slices.Concat(declaration.SourcePermissions(in.Namespace), declaration.WatchPermissions(slices.Concat(d.Declaration.Watches, learnt)))
	missing, err := access.Missing(ctx, in.Cluster, in.Namespace, account, needed)
	if len(missing) == 0 {
		return "", err
	}
	cause := fmt.Sprintf("the quiet source cannot watch for it: %s may not %s", account, strings.Join(missing, "; "))
	if len(learnt) > 0 {
		cause += " (the source gets what the roles in operator.manifests and operator.role let it watch)"
	}
	return cause, nil
}
