package quiet

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/shared/function"
)

// shortestWatch leaves the server time for the bookmark that it sends 2 s
// before a watch's end.
const shortestWatch = 3 * time.Second

// watch passes events on, until the watch ends or the members change.
func (s *stream) watch(ctx context.Context, alive func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body, err := s.api.watch(ctx, s.selection, s.form, s.version, wait.Jitter(s.length, 0.25))
	if err != nil {
		return err
	}
	defer body.Close()
	s.established = true
	s.answer(true)
	for _, m := range s.active {
		m.pinger.settle(m, m.gap)
		m.gap = false
	}
	defer s.cancelOnRegroup(ctx, cancel)()

	began := time.Now()
	lastEvent, events := began, 0
	var handling error
	err = wire.ReadWatch(body, func(kind watch.EventType, item wire.Object) error {
		handling = s.handle(ctx, kind, item)
		if handling != nil {
			return handling
		}
		lastEvent = time.Now()
		events++
		alive()
		s.working()
		return nil
	})
	stood := time.Since(began) >= min(time.Second, s.limits.watch/2)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case handling != nil, errors.Is(err, wire.ErrUnreadable), err != nil && !stood:
		return err
	case events == 0 && !stood:
		return errCutShort
	case err != nil, time.Since(began) < s.length/2:
		s.shortenAfterCut(ctx, time.Since(lastEvent), err)
	default:
		s.confirmed = events > 0
		s.length = min(s.length+s.length/4, s.limits.watch)
	}
	alive()
	s.working()
	return nil
}

// shortenAfterCut copes with a proxy that cuts idle connections, which is no
// failure. A watch that ends before the cut gets its bookmark, without which
// it would in time expire, and cost a sweep.
func (s *stream) shortenAfterCut(ctx context.Context, idle time.Duration, cause error) {
	s.length = min(s.length, max(idle*7/10, shortestWatch))
	s.log.DebugContext(ctx, "the connection was cut, so watches are kept shorter", "length", s.length, "error", cause)
}

// cancelOnRegroup returns a function that ends the wait. Once that has returned,
// no signal meant for the next attempt can be taken.
func (s *stream) cancelOnRegroup(ctx context.Context, cancel context.CancelCauseFunc) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-s.regrouped:
			cancel(errRegrouped)
		case <-ctx.Done():
		}
	}()
	return func() {
		cancel(nil)
		<-done
	}
}

func (s *stream) handle(ctx context.Context, kind watch.EventType, item wire.Object) error {
	var action function.Action
	switch kind {
	case watch.Added:
		action = function.Add
	case watch.Modified:
		action = function.Update
	case watch.Deleted:
		action = function.Delete
	case watch.Bookmark:
	case watch.Error:
		failure := &apierrors.StatusError{}
		if err := item.Into(&failure.ErrStatus); err != nil {
			return err
		}
		return failure
	default:
		return fmt.Errorf("%w: a watch event has the type %q", wire.ErrUnreadable, kind)
	}
	object, err := s.form.decode(item)
	if err != nil {
		return err
	}
	if action != "" {
		for _, m := range s.active {
			if err := m.observe(ctx, action, object); err != nil {
				return err
			}
		}
	}
	s.version = object.GetResourceVersion()
	return nil
}
