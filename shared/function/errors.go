package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/failure"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that no further try can cure. The key is listed as
// failing, and runs again at its next event or sweep. It is nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err is [Permanent]. Joined errors are permanent
// only if all of them are.
func IsPermanent(err error) bool {
	return err != nil && failure.All(err, func(err error) bool {
		_, ok := err.(permanentError) //nolint:errorlint // failure.All unwraps.
		return ok
	})
}

// ErrPutOff is in the error of a write that lull's brake did not let through,
// because it keeps being undone or refused. A timer tries the key again.
var ErrPutOff = errors.New("put off")

// ErrStale tells [Converge] that what an attempt read is out of date.
var ErrStale = errors.New("the objects kept changing")

// Converge runs attempt again from the top, so from fresh reads, while it
// fails with a Conflict, AlreadyExists or [ErrStale]. After the given number of
// attempts it returns the last error, which asks for redelivery.
func Converge(attempts int, attempt func() error) error {
	var err error
	for range attempts {
		err = attempt()
		if !isStale(err) {
			return err
		}
	}
	return fmt.Errorf("after %d passes: %w", attempts, err)
}

func isStale(err error) bool {
	if joined, ok := errors.AsType[failures](err); ok {
		return slices.ContainsFunc(joined, isStale)
	}
	return errors.Is(err, ErrStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// maxParallel bounds goroutines only. The client bounds the calls in flight.
const maxParallel = 64

// TryAll calls try for every item, in parallel, whatever fails, and reports
// the failures as one error in the order of items. A panic in try is a failure.
func TryAll[T any](ctx context.Context, items []T, try func(T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i, item := range items {
		errs[i] = ctx.Err()
		if errs[i] != nil {
			break
		}
		group.Go(func() error {
			errs[i] = failure.Recover(func() error { return try(item) })
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return Join(errs...)
}

// Join is errors.Join on one line, which is what a reply and a log need.
// [Converge] starts again if any of the errors calls for it.
func Join(errs ...error) error {
	var failed failures
	for _, err := range errs {
		if err != nil {
			failed = append(failed, err)
		}
	}
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return failed[0]
	}
	return failed
}

type failures []error

func (f failures) Unwrap() []error { return f }

func (f failures) Error() string {
	const shown = 20
	var causes []string
	for _, err := range f[:min(len(f), shown)] {
		causes = append(causes, err.Error())
	}
	if len(f) > shown {
		causes = append(causes, fmt.Sprintf("and %d more", len(f)-shown))
	}
	return fmt.Sprintf("%d failed: %s", len(f), strings.Join(causes, "; "))
}
