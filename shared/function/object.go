package function

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/shared/kube"
)

const (
	objectAttempts = 5
	// notOwnedRetry is needed because no watch reports the end of another's object.
	notOwnedRetry = 15 * time.Minute
)

// ReconcileObject is the Reconciler of a function whose keys name objects of one
// kind. It reads the object and hands it to reconcile, unless it is gone. After
// a Conflict it starts again, as [Converge] does. An error that is only
// [kube.ErrNotOwned] becomes a note, and a timer of 15 minutes.
func ReconcileObject[T any](r kube.Resource[T], reconcile func(ctx context.Context, pass *Pass, object *T) error) Reconciler {
	return func(ctx context.Context, pass *Pass, key string) error {
		namespace, name, ok := splitKey(r.Kind, key)
		if !ok {
			return Permanent(fmt.Errorf("the key %.80q cannot name a %s: a watch on another kind needs Keys", key, r.Name))
		}
		err := Converge(objectAttempts, func() error {
			object, err := r.Get(ctx, pass.Kube, namespace, name)
			if err != nil || object == nil {
				return err
			}
			return reconcile(ctx, pass, object)
		})
		if err == nil || !failure.All(err, isNotOwned) {
			return err
		}
		pass.Note("%v", err)
		pass.WakeAfter(notOwnedRetry)
		return nil
	}
}

// splitKey reports false for a key that can name no object of kind.
func splitKey(kind kube.Kind, key string) (namespace, name string, ok bool) {
	const maxBytes = 1024
	name = key
	if kind.Namespaced {
		namespace, name, _ = strings.Cut(key, "/")
	}
	isNamespace := !kind.Namespaced || len(validation.IsDNS1123Label(namespace)) == 0
	isName := name != "" && name != AllKeys && len(name) <= maxBytes && len(content.IsPathSegmentName(name)) == 0
	return namespace, name, isNamespace && isName
}

func isNotOwned(err error) bool {
	return err == kube.ErrNotOwned //nolint:errorlint // failure.All unwraps.
}

// SweepAll is the Sweep of a function whose keys name objects of one kind: it
// lists those that match query. It needs list on the kind.
func SweepAll(kind kube.Kind, query kube.Query) func(context.Context, *Pass) (Lap, error) {
	return func(ctx context.Context, pass *Pass) (Lap, error) {
		var keys []string
		err := metadataOf(kind).Each(ctx, pass.Kube, query, func(object *metav1.PartialObjectMetadata) {
			keys = append(keys, path.Join(object.Namespace, object.Name))
		})
		if err != nil {
			return Lap{}, err
		}
		return Lap{Keys: keys}, nil
	}
}

func metadataOf(kind kube.Kind) kube.Resource[metav1.PartialObjectMetadata] {
	return kube.Resource[metav1.PartialObjectMetadata]{Kind: kind}
}
