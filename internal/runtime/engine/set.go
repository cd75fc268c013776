package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// All selects every function that is able to run.
const All = "all"

// Select finds functions by name, in the order of known. everything is true if
// the names were "all" or none.
func Select(known []*function.Function, names []string) (selected []*function.Function, everything bool, err error) {
	var knownNames, wanted []string
	for _, fn := range known {
		knownNames = append(knownNames, fn.Name)
	}
	for name := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(strings.Join(names, " "), ",", " "))) {
		if name != All && !slices.Contains(knownNames, name) {
			return nil, false, fmt.Errorf("there is no function %.60q: choose from %s, or all", name, strings.Join(knownNames, ", "))
		}
		wanted = append(wanted, name)
	}
	if len(wanted) == 0 || slices.Contains(wanted, All) {
		return known, true, nil
	}
	return slices.DeleteFunc(slices.Clone(known), func(fn *function.Function) bool { return !slices.Contains(wanted, fn.Name) }), false, nil
}

// Set is the functions that one process serves.
type Set struct {
	Engines []*Engine
	// Lenient skips a function whose CRDs are missing, in place of failing.
	Lenient bool

	skipped sync.Map
}

// Load configures functions from the environment. A lenient set leaves out
// those whose required settings are missing.
func Load(runtime Runtime, functions []*function.Function, environment map[string]string, lenient bool) (*Set, error) {
	set := &Set{Lenient: lenient}
	for _, fn := range functions {
		spec, err := fn.Configure(environment)
		switch {
		case lenient && function.IsUnset(err):
			runtime.Log.Info("skipped", "function", fn.Name, "cause", errors.Unwrap(err))
		case err != nil:
			return nil, err
		default:
			set.Engines = append(set.Engines, New(runtime, fn.Name, spec))
		}
	}
	return set, nil
}

// Serves lists the functions and their modes, as in "a=apply,b=plan".
func (s *Set) Serves() string {
	var entries []string
	for _, e := range s.Engines {
		entries = append(entries, e.Name+"="+string(e.runtime.Mode))
	}
	return strings.Join(entries, ",")
}

// Handle gives a stamped hint to its function, and any other to them all.
func (s *Set) Handle(ctx context.Context, hint sources.Hint, dryRun bool) ([]Result, error) {
	return s.each(ctx, func(e *Engine) (Result, error) {
		if hint.Function != "" && hint.Function != e.Name {
			return Result{}, nil
		}
		return e.Handle(ctx, hint, dryRun)
	})
}

// Sweep is [Engine.Sweep] for each function. An empty mode means each one's own.
func (s *Set) Sweep(ctx context.Context, mode kube.Mode) ([]Result, error) {
	return s.each(ctx, func(e *Engine) (Result, error) {
		if mode == "" {
			return e.Sweep(ctx, e.runtime.Mode)
		}
		return e.Sweep(ctx, mode)
	})
}

// each returns the results of the functions that had a key to run.
func (s *Set) each(ctx context.Context, run func(*Engine) (Result, error)) ([]Result, error) {
	results := make([]Result, len(s.Engines))
	err := function.TryAll(ctx, s.Engines, func(e *Engine) error {
		result, err := run(e)
		if missing, ok := errors.AsType[*kube.MissingKindError](err); ok && s.Lenient && slices.Contains(RequiredKinds(e.Spec), missing.Kind) {
			_, said := s.skipped.LoadOrStore(e.Name, true)
			if !said {
				e.runtime.Log.InfoContext(ctx, "skipped", "cause", missing)
			}
			err = nil
			if len(result.Changes) == 0 {
				return nil
			}
		}
		results[slices.Index(s.Engines, e)] = result
		if err != nil {
			return fmt.Errorf("%s: %w", e.Name, err)
		}
		return nil
	})
	return slices.DeleteFunc(results, func(result Result) bool { return len(result.Keys) == 0 }), err
}
