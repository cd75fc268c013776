package installed

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// finalized is an object of any kind. By Kubernetes' convention, spec.managedBy
// hands it to one of several controllers of that kind.
type finalized struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ManagedBy string `json:"managedBy,omitempty"`
	} `json:"spec"`
}

// finalizersOf gives the finalizers to strip, and notes on any that may stay. With no file
// or Service to give the function's settings, it takes them from the declaration. Whoever can
// edit that ConfigMap could name another controller's, so the ServiceAccount must list them too.
func (in *Installation) finalizersOf(ctx context.Context, fn Member) (finalizers []function.Finalizer, notes []string, err error) {
	switch {
	case fn.Wanted.Hosted != nil, fn.isOperator():
		// They are the operator's own, and stay for its Deployment.
		return nil, nil, nil
	// A function whose mode is not known might only plan, and the finalizers would then be the upstream controller's.
	case fn.Wanted.External && fn.Declaration == nil, fn.BadDeclaration != nil && fn.Mode() == "" && in.File == nil:
		return nil, []string{fn.Name + " has no declaration that can be read, so any finalizers stay"}, nil
	case !fn.Wanted.External && (in.File != nil || fn.Service != nil || fn.Declaration == nil):
		return fn.ownFinalizers(), nil, nil
	case len(fn.Declaration.Finalizers) == 0:
		return nil, nil, nil
	}
	account, err := ServiceAccounts.Get(ctx, in.Reader(), in.Namespace, record.Name(fn.Name))
	if err != nil {
		return nil, nil, err
	}
	for _, finalizer := range fn.Declaration.Finalizers {
		if manifests.VouchesFor(account, finalizer) {
			finalizers = append(finalizers, finalizer)
		} else {
			notes = append(notes, fmt.Sprintf("%s stays on the %s, since the declaration of %s names it and its ServiceAccount does not",
				finalizer.Name, finalizer.Kind, fn.Name))
		}
	}
	return finalizers, notes, nil
}

// withoutTwins leaves out, with a note, each finalizer that the same function still
// relies on in another namespace. The last install to go strips it.
func (in *Installation) withoutTwins(
	ctx context.Context, name string, finalizers []function.Finalizer,
) (unshared []function.Finalizer, notes []string, err error) {
	if len(finalizers) == 0 {
		return nil, nil, nil
	}
	twins, err := in.ApplyingTwins(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	for _, finalizer := range finalizers {
		isIt := func(other function.Finalizer) bool { return other.Name == finalizer.Name }
		at := slices.IndexFunc(twins, func(twin Twin) bool {
			return twin.Declaration == nil || slices.ContainsFunc(twin.Declaration.Finalizers, isIt)
		})
		if at < 0 {
			unshared = append(unshared, finalizer)
			continue
		}
		notes = append(notes, fmt.Sprintf("%s stays on the %s, since %s still applies from the namespace %s",
			finalizer.Name, finalizer.Kind, name, twins[at].Namespace))
	}
	return unshared, notes, nil
}

// ownFinalizers adds those of the function as it runs, which a file may no longer describe.
func (f Member) ownFinalizers() []function.Finalizer {
	finalizers := slices.Clone(f.Wanted.Spec.Finalizers)
	if f.Service == nil || f.Live.External || f.Live.Access() != kube.Apply {
		return finalizers
	}
	for _, finalizer := range f.Live.Spec.Finalizers {
		if !slices.Contains(finalizers, finalizer) {
			finalizers = append(finalizers, finalizer)
		}
	}
	return finalizers
}

// release strips a finalizer, and returns how many objects keep it because
// they are another controller's.
func (in *Installation) release(ctx context.Context, client *kube.Client, name string, finalizer function.Finalizer) (kept int, err error) {
	kind := kube.Resource[finalized]{Kind: finalizer.Kind}
	var others atomic.Int64
	err = function.Converge(5, func() error {
		others.Store(0)
		objects, err := kind.List(ctx, client, kube.Query{})
		objects = slices.DeleteFunc(objects, func(object *finalized) bool { return !slices.Contains(object.Finalizers, finalizer.Name) })
		return function.Join(err, function.TryAll(ctx, objects, func(object *finalized) error {
			foreign, err := in.isForeign(ctx, finalizer.Kind, object)
			if err != nil {
				return kube.IgnoreNotFound(err)
			}
			if foreign {
				others.Add(1)
				return nil
			}
			_, err = kind.RemoveFinalizer(ctx, client, object, finalizer.Name, name+" will not be there to remove its finalizer")
			return kube.IgnoreNotFound(err)
		}))
	})
	if kube.IsMissingKind(err) {
		return 0, nil
	}
	return int(others.Load()), err
}

// isForeign is true for an object that names a manager, and that lull has never written.
func (in *Installation) isForeign(ctx context.Context, kind kube.Kind, object *finalized) (bool, error) {
	if object.Spec.ManagedBy == "" {
		return false, nil
	}
	live, err := in.Cluster.ManagedMetadata(ctx, kind, object.Namespace, object.Name)
	if err != nil {
		return false, err
	}
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ownership.FieldManager }
	return !slices.ContainsFunc(live.ManagedFields, isOurs), nil
}

func (in *Installation) awaitRevoked(ctx context.Context, name string, kind kube.Kind) error {
	patch := []function.Permission{{Kind: kind, Verbs: []string{"patch"}}}
	for range 100 {
		missing, err := access.Missing(ctx, in.Cluster, in.Namespace, record.Name(name), patch)
		if err != nil || len(missing) > 0 {
			return err
		}
		if err := in.Clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s may still patch %s, through a binding that is not lull's: remove it, and run this again", record.Name(name), kind)
}
