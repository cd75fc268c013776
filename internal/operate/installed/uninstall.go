package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Removal is what an uninstall takes away.
type Removal struct {
	Functions []string
	// Shared adds what the functions share.
	Shared bool
	// Source adds the quiet source, when none of the functions that stay uses it.
	Source bool
	// Others are the functions for whose sake the shared objects stay.
	Others []string
	// KeepFinalizers suits a controller that takes over, and uses the same ones.
	KeepFinalizers bool
}

// Removal covers the installation's functions, but another program's only if it
// was named. With all it covers what they share too, unless another function
// still needs that.
func (in *Installation) Removal(ctx context.Context, all bool) (Removal, error) {
	if in.Whole {
		in.DropExternal()
	}
	removal := Removal{Functions: in.Names()}
	others, err := in.Others(ctx)
	if err != nil {
		return removal, err
	}
	if all {
		removal.Shared, removal.Others = len(others) == 0, others
	}
	if len(removal.Functions) == 0 && !removal.Shared {
		return removal, in.OnlyExternal(others)
	}
	removal.Source, err = in.leavesOnlyStock(ctx, others)
	if err != nil {
		return removal, err
	}
	return removal, in.requireRightNamespace(ctx, removal)
}

// leavesOnlyStock reports whether others remain, and all of them declare stock sources.
func (in *Installation) leavesOnlyStock(ctx context.Context, others []string) (bool, error) {
	if len(others) == 0 {
		return false, nil
	}
	declared, _, err := declaration.List(ctx, in.Cluster, in.Namespace)
	for _, name := range others {
		if !slices.ContainsFunc(declared, func(d declaration.Declaration) bool { return d.Name == name && d.Source != declaration.Quiet }) {
			return false, err
		}
	}
	return true, nil
}

func (r Removal) selector() string {
	switch {
	case r.Shared:
		return OwnObjects()
	case r.Source:
		return OwnObjects(append(slices.Clone(r.Functions), manifests.QuietSource)...)
	}
	return OwnObjects(r.Functions...)
}

// String lists what goes, for a question to the user.
func (r Removal) String() string {
	switch {
	case len(r.Functions) == 0:
		return "all of lull's objects"
	case r.Shared:
		return strings.Join(r.Functions, ", ") + " and all that functions share, dead letters included"
	}
	return strings.Join(r.Functions, ", ")
}

// Uninstall deletes lull's own objects, found by label, and strips the
// functions' finalizers. It deletes no CRD, no Namespace, nothing from an operator's
// own manifests, and nothing that a function made or guards.
func (in *Installation) Uninstall(ctx context.Context, removal Removal, mode kube.Mode) (engine.Result, error) {
	client := in.Cluster.NewClient(mode)
	result := engine.Result{Function: "uninstall"}
	for _, fn := range in.Functions {
		if fn.Wanted.Access() == kube.Plan && len(fn.ownFinalizers()) > 0 {
			result.Notes = append(result.Notes,
				fn.Name+" only plans, so its finalizers are taken for upstream's and stay: to strip them, pass -f with mode: apply")
		}
	}
	if len(removal.Others) > 0 {
		result.Notes = append(result.Notes, "what functions share stays, for "+strings.Join(removal.Others, ", "))
	}
	notes, err := in.uninstall(ctx, client, removal, mode)
	result.Notes = append(result.Notes, notes...)
	for _, fn := range in.Functions {
		if err == nil && fn.Exists() {
			result.Notes = append(result.Notes, in.wayBack(ctx, fn)...)
		}
	}
	if err == nil && !removal.Shared && mode == kube.Apply {
		// The functions are gone, so this is no reason to fail.
		if err := in.dropLetters(ctx); err != nil {
			result.Notes = append(result.Notes, "their dead letters stay: "+err.Error())
		}
	}
	result.Changes = client.Changes()
	return result, err
}

func (in *Installation) uninstall(ctx context.Context, client *kube.Client, removal Removal, mode kube.Mode) (notes []string, err error) {
	for _, fn := range in.Functions {
		if fn.Wanted.Invalid != nil && !removal.KeepFinalizers {
			return nil, fmt.Errorf("cannot tell which finalizers to remove: %w: pass -f or --keep-finalizers", fn.Wanted.Invalid)
		}
	}
	if err := in.handBackWebhooks(ctx, client, mode); err != nil {
		return nil, err
	}
	if err := in.deleteAll(ctx, client, wakersAndAccess(), removal.selector()); err != nil {
		return nil, err
	}
	for _, fn := range in.Functions {
		if removal.KeepFinalizers || fn.Wanted.Access() == kube.Plan {
			continue
		}
		finalizers, doubts, err := in.finalizersOf(ctx, fn)
		if err != nil {
			return notes, err
		}
		finalizers, shared, err := in.withoutTwins(ctx, fn.Name, finalizers)
		if err != nil {
			return notes, err
		}
		notes = slices.Concat(notes, doubts, shared)
		for _, finalizer := range finalizers {
			if mode == kube.Apply {
				if err := in.awaitRevoked(ctx, fn.Name, finalizer.Kind); err != nil {
					return notes, err
				}
			}
			kept, err := in.release(ctx, client, fn.Name, finalizer)
			if err != nil {
				return notes, err
			}
			if kept > 0 {
				notes = append(notes, fmt.Sprintf("%s stays on %d of the %s, for the controller in spec.managedBy",
					finalizer.Name, kept, finalizer.Kind))
			}
		}
	}
	return notes, in.deleteAll(ctx, client, theRest(), removal.selector())
}

// dropLetters removes the dead letters of the functions that were uninstalled.
func (in *Installation) dropLetters(ctx context.Context) error {
	contents, err := in.DeadLetters().Read(ctx)
	letters := slices.DeleteFunc(contents.Letters, func(letter deadletter.Letter) bool { return in.Find(letter.Function) == nil })
	if err != nil || len(letters) == 0 {
		return err
	}
	return in.DeadLetters().Remove(ctx, letters...)
}

// requireRightNamespace catches a forgotten -n, with which a removal that finds
// nothing would pass for a success.
func (in *Installation) requireRightNamespace(ctx context.Context, removal Removal) error {
	if slices.ContainsFunc(in.Functions, Member.Exists) {
		return nil
	}
	namespaces, err := in.elsewhere(ctx, removal.Functions...)
	if err != nil || len(namespaces) == 0 {
		return err
	}
	// A namespace that was deleted leaves its roles and policies.
	owned, err := in.Owned(ctx, removal.selector())
	if err != nil || len(owned) > 0 {
		return err
	}
	return in.installedIn(cmp.Or(strings.Join(removal.Functions, " or "), "lull"), namespaces...)
}

func (in *Installation) deleteAll(ctx context.Context, client *kube.Client, kinds []kube.Kind, selector string) error {
	for _, kind := range kinds {
		err := function.Converge(5, func() error {
			objects, err := in.ownedOf(ctx, client, kind, selector)
			return function.Join(err, function.TryAll(ctx, objects, func(object Owned) error {
				return object.remove(ctx, client, "it is lull's own")
			}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
