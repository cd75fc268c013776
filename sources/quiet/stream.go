package quiet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"lull.dev/lull/shared/function"
)

var (
	errStalled  = errors.New("the server has gone silent")
	errCutShort = errors.New("the watch ended as soon as it began")
)

// stream lists and watches one selection, for all the filters that share it.
type stream struct {
	api       *api
	selection selection
	form      form
	limits    limits
	log       *slog.Logger
	filters   []*filter
	pingers   []*pinger

	started     chan struct{}
	markStarted func()
	// heard is when the server last gave a sign of life.
	heard atomic.Pointer[time.Time]

	// The rest belongs to run.

	// version is where the watch resumes. Without one, it must list.
	version string
	// gap means that changes may have been missed, and no ping is yet owed for them.
	gap bool
	// established means that the server has accepted a watch at some time.
	established bool
	// failures counts each trouble since the watch last worked. Each is logged
	// once, and has a back-off of its own.
	failures map[trouble]int
}

func newStream(api *api, selection selection, limits limits, log *slog.Logger) *stream {
	started := make(chan struct{})
	return &stream{
		api: api, selection: selection, form: form{kind: selection.kind}, limits: limits,
		log: log.With("watch", selection.String()), failures: map[trouble]int{},
		started: started, markStarted: sync.OnceFunc(func() { close(started) }),
	}
}

func (s *stream) subscribe(filter *filter, pinger *pinger) {
	s.filters = append(s.filters, filter)
	s.form.detail = max(s.form.detail, filter.needs())
	if !slices.Contains(s.pingers, pinger) {
		s.pingers = append(s.pingers, pinger)
		pinger.waitFor(s)
	}
}

func (s *stream) run(ctx context.Context) {
	s.hear()
	for {
		err := s.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			continue
		}
		select {
		case <-time.After(s.recoverFrom(ctx, err)):
		case <-ctx.Done():
			return
		}
	}
}

// attempt lists if it must, then watches until the server ends the watch.
func (s *stream) attempt(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.limits.stall, func() { cancel(errStalled) })
	defer watchdog.Stop()
	alive := func() {
		s.hear()
		watchdog.Reset(s.limits.stall)
	}
	if s.version == "" {
		err = s.list(ctx, alive)
	}
	if err == nil {
		err = s.watch(ctx, alive)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// list finds a version to watch from, and fills the filters' hashes. It sends
// nothing: a ping stands for all that it finds.
func (s *stream) list(ctx context.Context, alive func()) error {
	of, as, limit := s.selection, s.form, s.limits.page
	remembers := slices.ContainsFunc(s.filters, (*filter).remembers)
	if !remembers {
		// Only the version is needed, and a selector would make the server search.
		of.labels, of.fields, as.detail, limit = "", "", metadataOnly, 1
	}
	for _, filter := range s.filters {
		clear(filter.hashes)
	}
	var page metav1.ListMeta
	for more := true; more; more = remembers && page.Continue != "" {
		body, err := s.api.list(ctx, of, as, limit, page.Continue)
		if err != nil {
			return err
		}
		page, err = readPage(body, func(item encoded) error { return s.remember(as, item) })
		_ = body.Close()
		if err != nil {
			return err
		}
		if page.ResourceVersion == "" {
			return fmt.Errorf("%w: a list has no resourceVersion", errUnreadable)
		}
		alive()
	}
	s.version, s.gap = page.ResourceVersion, true
	s.markStarted()
	return nil
}

func (s *stream) remember(as form, item encoded) error {
	object, err := as.decode(item)
	if err != nil {
		return err
	}
	for _, filter := range s.filters {
		if _, err := filter.remember(object); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) watch(ctx context.Context, alive func()) error {
	body, err := s.api.watch(ctx, s.selection, s.form, s.version, wait.Jitter(s.limits.watch, 0.25))
	if err != nil {
		return err
	}
	defer body.Close()
	for _, pinger := range s.pingers {
		pinger.settle(s, s.gap)
	}
	s.gap, s.established = false, true
	began, from := time.Now(), s.version
	err = readWatch(body, func(kind watch.EventType, item encoded) error {
		if err := s.handle(ctx, kind, item); err != nil {
			return err
		}
		alive()
		s.working()
		return nil
	})
	if err != nil {
		return err
	}
	if s.version == from && time.Since(began) < min(time.Second, s.limits.watch/2) {
		return errCutShort
	}
	alive()
	s.working()
	return nil
}

func (s *stream) handle(ctx context.Context, kind watch.EventType, item encoded) error {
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
		if err := item.into(&failure.ErrStatus); err != nil {
			return err
		}
		return failure
	default:
		return fmt.Errorf("%w: a watch event has the type %q", errUnreadable, kind)
	}
	object, err := s.form.decode(item)
	if err != nil {
		return err
	}
	if action != "" {
		for _, filter := range s.filters {
			if err := filter.observe(ctx, action, object); err != nil {
				return err
			}
		}
	}
	s.version = object.GetResourceVersion()
	return nil
}
