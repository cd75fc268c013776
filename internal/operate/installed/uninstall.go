package installed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Removal is what an uninstall takes away.
type Removal struct {
	Functions []string
	// Shared adds what the functions share.
	Shared bool
	// Others are the functions for whose sake the shared objects stay.
	Others []string
	// KeepFinalizers suits a controller that takes over, and uses the same ones.
	KeepFinalizers bool
}

// Removal covers the installation's functions. With all it covers what they
// share too, unless another file's or program's function still needs that.
func (in *Installation) Removal(ctx context.Context, all bool) (Removal, error) {
	removal := Removal{Functions: in.Names()}
	if all {
		others, err := in.Others(ctx)
		if err != nil {
			return removal, err
		}
		removal.Shared, removal.Others = len(others) == 0, others
	}
	if len(removal.Functions) == 0 && !removal.Shared {
		return removal, fmt.Errorf("the namespace %s holds only other programs' functions: %s", in.Namespace, strings.Join(removal.Others, ", "))
	}
	return removal, in.requireOwnership(ctx, removal.selector())
}

func (r Removal) selector() string {
	if r.Shared {
		return OwnObjects()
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
// functions' finalizers. It deletes no CRD, no Namespace, and nothing that a
// function made or guards.
func (in *Installation) Uninstall(ctx context.Context, removal Removal, mode kube.Mode) (engine.Result, error) {
	client := in.Cluster.NewClient(kube.Always(mode))
	result := engine.Result{Function: "uninstall"}
	for _, fn := range in.Functions {
		if fn.Wanted.Access() == kube.Plan && len(fn.Wanted.Spec.Finalizers) > 0 {
			result.Notes = append(result.Notes,
				fn.Name+" only plans, so its finalizers are taken for upstream's and stay: to strip them, pass -f with mode: apply")
		}
	}
	if len(removal.Others) > 0 {
		result.Notes = append(result.Notes, "what functions share stays, for "+strings.Join(removal.Others, ", "))
	}
	notes, err := in.uninstall(ctx, client, removal, mode)
	result.Notes = append(result.Notes, notes...)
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
	if err := in.deleteAll(ctx, client, wakersAndAccess(), removal.selector()); err != nil {
		return nil, err
	}
	for _, fn := range in.Functions {
		if removal.KeepFinalizers || fn.Wanted.Access() == kube.Plan {
			continue
		}
		for _, finalizer := range in.finalizersOf(fn) {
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
				notes = append(notes, fmt.Sprintf("%s stays on %d of the %s, for the controller in spec.managedBy", finalizer.Name, kept, finalizer.Kind))
			}
		}
	}
	return notes, in.deleteAll(ctx, client, theRest(), removal.selector())
}

// finalizersOf prefers the declaration to settings that only this shell supplies.
func (in *Installation) finalizersOf(fn Function) []function.Finalizer {
	if in.File == nil && fn.Service == nil && fn.Declaration != nil {
		return fn.Declaration.Finalizers
	}
	return fn.Wanted.Spec.Finalizers
}

// dropLetters removes the letters that nothing is left to replay.
func (in *Installation) dropLetters(ctx context.Context) error {
	contents, err := in.DeadLetters().Read(ctx)
	letters := slices.DeleteFunc(contents.Letters, func(letter deadletter.Letter) bool { return in.Find(letter.Function) == nil })
	if err != nil || len(letters) == 0 {
		return err
	}
	return in.DeadLetters().Remove(ctx, letters...)
}

// requireOwnership refuses to cripple an install in another namespace, whose
// cluster-wide objects have the same labels. Its bindings give it away.
func (in *Installation) requireOwnership(ctx context.Context, selector string) error {
	bindings, err := clusterRoleBindings.List(ctx, in.Reader(), kube.Query{Labels: selector})
	for _, binding := range bindings {
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace != in.Namespace && len(binding.OwnerReferences) == 0 {
				return fmt.Errorf("%s is installed in the namespace %s, not %s: pass -n %[2]s, or name other functions",
					binding.Name, subject.Namespace, in.Namespace)
			}
		}
	}
	return err
}

func (in *Installation) deleteAll(ctx context.Context, client *kube.Client, kinds []kube.Kind, selector string) error {
	for _, kind := range kinds {
		err := function.Converge(5, func() error {
			objects, err := in.ownedOf(ctx, client, kind, selector)
			return function.Join(err, function.TryAll(ctx, objects, func(object Owned) error {
				return kube.IgnoreNotFound(anyKind{Kind: kind}.Delete(ctx, client, object.PartialObjectMetadata, "it is lull's own"))
			}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
