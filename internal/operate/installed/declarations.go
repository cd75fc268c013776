package installed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/service"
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
	source, err := optional(ctx, in.Connection, knative.ContainerSources, record.Name(manifests.QuietSource))
	errs = append(errs, err)
	for _, fn := range functions {
		cause := fn.unheardBy(source)
		if cause == "" && fn.GetsTimers() {
			cause, err = in.missingSourceRights(ctx, fn.Deployed)
			errs = append(errs, err)
		}
		if cause != "" {
			unserved = append(unserved, Unserved{Function: fn.Name, Cause: cause})
		}
	}
	for _, err := range errs {
		if err != nil {
			return unserved, err
		}
	}
	return unserved, nil
}

// foreignFunctions are declarations that lack a function's name or labels.
func (in *Installation) foreignFunctions(ctx context.Context) ([]Function, error) {
	valid, invalid, err := declaration.List(ctx, in.Cluster, in.Namespace)
	var functions []Function
	for _, d := range valid {
		functions = append(functions, Function{Name: d.Name, Deployed: Deployed{Declaration: &d}})
	}
	for _, bad := range invalid {
		functions = append(functions, Function{Name: bad.Function, Deployed: Deployed{BadDeclaration: bad}})
	}
	return slices.DeleteFunc(functions, func(fn Function) bool { return in.Find(fn.Name) != nil }), err
}

// unheardBy says why the quiet source does not know of the function, if so.
// That happens while one of two files in a namespace has been upgraded.
func (f Function) unheardBy(source *knative.ContainerSource) string {
	if f.BadDeclaration != nil {
		return f.BadDeclaration.Error()
	}
	if source == nil || !f.Exists() || !f.GetsTimers() && f.Live.Shared.Source != config.QuietSource {
		return ""
	}
	served := strings.Split(manifests.Environment(source.Spec.Template.Spec)[service.FunctionVariable], ",")
	follows := slices.Contains(served, declaration.Declared)
	switch {
	case follows && f.Declaration == nil:
		return "it has no declaration, so the quiet source sends it nothing"
	case !follows && f.Declaration != nil:
		return "the quiet source is from an earlier release, which reads no declaration and sends no timer"
	case !follows && !slices.Contains(served, f.Name):
		return "the quiet source does not watch for it"
	}
	return ""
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
