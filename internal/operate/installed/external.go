package installed

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// sweepWait allows for a cold start and several invocations.
	sweepWait = 3 * time.Minute
	sweepPoll = 200 * time.Millisecond
)

// present names every function of which the namespace has a trace, whatever its
// program. It gives the first error, and what it found in spite of it.
func (c Connection) present(ctx context.Context) ([]string, error) {
	var names []string
	var failed error
	// Declarations alone would not do: `pause all` must work for a user who may list only Leases.
	// Triggers find a function with no Lease and no declaration, whose shared objects an uninstall must leave.
	for _, kind := range []kube.Kind{kube.Leases.Kind, knative.Triggers.Kind, kube.ConfigMaps.Kind} {
		query := kube.Query{Namespace: c.Namespace, Labels: ownLabel}
		if kind == kube.ConfigMaps.Kind {
			query.Labels += "," + declaration.Label
		}
		objects, err := anyKind{Kind: kind}.List(ctx, c.Reader(), query)
		if failed == nil && !kube.IsMissingKind(err) {
			failed = err
		}
		for _, object := range objects {
			// A label such as "source" would pass a shared part off as a function.
			if name := object.Labels[record.NameLabel]; service.CheckName(name) == nil {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), failed
}

// WithExternal adds other programs' functions to own. They have only a name, by
// which to choose them. After an error it returns those that it did find.
func (c Connection) WithExternal(ctx context.Context, own []*function.Function) ([]*function.Function, error) {
	names, err := c.present(ctx)
	known := slices.Clone(own)
	for _, name := range names {
		if named(own, name) == nil {
			known = append(known, &function.Function{Name: name})
		}
	}
	return known, unlessHidden(err)
}

func named(functions []*function.Function, name string) *function.Function {
	index := slices.IndexFunc(functions, func(fn *function.Function) bool { return fn.Name == name })
	if index < 0 {
		return nil
	}
	return functions[index]
}

// DropExternal leaves other programs' functions out, and returns their names.
func (in *Installation) DropExternal() []string {
	var dropped []string
	in.Functions = slices.DeleteFunc(in.Functions, func(fn Member) bool {
		if fn.Live.External {
			dropped = append(dropped, fn.Name)
		}
		return fn.Live.External
	})
	return dropped
}

// OnlyExternal is the error of a command that takes other programs' functions only by name.
func (c Connection) OnlyExternal(names []string) error {
	return fmt.Errorf("the namespace %s holds only other programs' functions: %s: name those that you mean",
		c.Namespace, strings.Join(names, ", "))
}

// RequirePlanMode fails if a function is installed to write. A file that asks for a plan must not wake such a function.
func (c Connection) RequirePlanMode(ctx context.Context, name string) error {
	deployed, err := c.deployed(ctx, name)
	if err == nil && deployed.Mode() == kube.Apply {
		return fmt.Errorf("%s is to plan, and is installed to write, so it is not woken", name)
	}
	return err
}

// CannotPlan is the error for a plan of a function that cannot be run here.
func (c Connection) CannotPlan(name string) error {
	return fmt.Errorf("the code of %s is in another program: plan with that one, or with -f if it is an operator, "+
		"or ask its Service: %s event sweep --function %[1]s --dry-run --url URL", name, c.CommandName)
}

// RequestSweep has the quiet source wake a function for a sweep, and waits until
// that is complete. It takes none of the function's code.
func (c Connection) RequestSweep(ctx context.Context, name string) error {
	deployed, err := c.deployed(ctx, name)
	switch {
	case err != nil:
		return err
	case !deployed.Exists():
		return fmt.Errorf("%s is not installed in the namespace %s: pass -n, or apply its manifests", name, c.Namespace)
	case deployed.BadDeclaration != nil:
		return deployed.BadDeclaration
	case !deployed.GetsTimers():
		return fmt.Errorf("the code of %s is in another program, and no quiet source can wake it: use that program, "+
			"or send to its Service with event or replay and --url", name)
	}
	c.Log.InfoContext(ctx, "Asking the quiet source to wake "+name+" for a sweep, since its code is in another program.")
	if err := deployed.Record.Update(ctx, c.Cluster, func(rec *record.Record) { rec.Owe(function.AllKeys, c.Clock.Now()) }); err != nil {
		return err
	}
	return c.awaitSweep(ctx, name, c.Clock.Now())
}

// awaitSweep waits until neither the sweep nor the rest of it is owed. The function replaces
// the first with the second in one write, so no read can fall between them.
func (c Connection) awaitSweep(ctx context.Context, name string, asked time.Time) error {
	for range sweepWait / sweepPoll {
		if err := c.Clock.Sleep(ctx, sweepPoll); err != nil {
			return err
		}
		stored, err := record.ReadWhole(ctx, c.Cluster, c.Namespace, name)
		rest := stored.Timers.Of(record.RestOfSweep)
		switch {
		case err != nil:
			return err
		case stored.Lease == nil:
			return fmt.Errorf("the Lease of %s was deleted before it had swept", name)
		case stored.Timers.Of(record.Process).IsFailing():
			return fmt.Errorf("%s keeps crashing, and the request stands: run %s", name, c.Suggest("status", name))
		case stored.Timers.Of(function.AllKeys).IsDue(asked), rest.Key != "" && !rest.IsFailing():
		case len(stored.Troubled()) > 0:
			return fmt.Errorf("the sweep of %s fails on %s: run %s", name, someKeys(stored.Troubled()), c.Suggest("status", name))
		default:
			return nil
		}
	}
	return fmt.Errorf("%s has not completed a sweep in %s, and the request stands: run %s", name, sweepWait, c.Suggest("doctor", name))
}
