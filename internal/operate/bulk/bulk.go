// Package bulk keeps a command quick in a namespace with many functions, where
// one call after another would take seconds.
package bulk

import (
	"cmp"
	"context"

	"lull.dev/lull/shared/function"
)

// Map calls read for all items side by side, and gives the results in the order of the
// items. It returns only the first error in that order, since one cause usually fails many.
// The results are whatever read returned, after an error too.
func Map[T, R any](ctx context.Context, items []T, read func(T) (R, error)) ([]R, error) {
	results, errs, indexes := make([]R, len(items)), make([]error, len(items)), make([]int, len(items))
	for i := range indexes {
		indexes[i] = i
	}
	interrupted := function.TryAll(ctx, indexes, func(i int) error {
		results[i], errs[i] = read(items[i])
		return nil
	})
	return results, cmp.Or(append(errs, interrupted)...)
}
