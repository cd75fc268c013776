package function

import (
	"context"
	"fmt"

	"lull.dev/lull/shared/kube"
)

// Recheck reads an object again, after writes to others that were decided from
// it, and returns [ErrStale] unless the decision still holds. A newer
// invocation may have found nothing to do while we wrote, and without this read
// the older one would have the last word. holds gets nil if the object is gone.
func Recheck[T any](ctx context.Context, c *kube.Client, r kube.Resource[T], namespace, name string, holds func(now *T) bool) error {
	now, err := r.Get(ctx, c, namespace, name)
	if err != nil || holds(now) {
		return err
	}
	return fmt.Errorf("%s: %w", r.Ref(namespace, name), ErrStale)
}
