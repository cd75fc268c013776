package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/stored/record"
)

// Habits are what decides how well an operator would sleep.
type Habits struct {
	Watches     record.Watches
	Controllers []string
	// Objects and Bytes are what the first lists of its watches bring.
	Objects, Bytes int
	// Timer is its shortest RequeueAfter, if it has any, and TimerKey is the key that asked for it.
	Timer    time.Duration
	TimerKey string
	// Blind says why lull cannot see its timers. Untried means that it had nothing to reconcile, and so set none.
	Blind   string
	Untried bool
	// Unseen says what else the run could not show.
	Unseen []string
}

// Observe runs the operator as [Operator.Plan] does, and tells its habits.
func (op Operator) Observe(ctx context.Context, o Options) (habits Habits, _ error) {
	err := op.onCopy(ctx, &o, func(s *session, ran outcome, _ []string) error {
		watches, err := s.Watches(ctx)
		var secrets *redact.Secrets
		if err == nil {
			secrets, err = s.secrets(ctx, o.Apply, nil)
		}
		if err != nil {
			return fmt.Errorf("read the copy: %w", err)
		}
		habits = ran.log.habits(func(group, kind string) bool {
			watched := false
			for _, watch := range watches {
				if watch.Group == group && watch.Kind == kind {
					if watched = true; watch.Objects > 0 {
						return false
					}
				}
			}
			return watched
		})
		habits.TimerKey = secrets.Name(habits.TimerKey)
		for _, w := range watches {
			habits.Objects, habits.Bytes = habits.Objects+w.Objects, habits.Bytes+w.Bytes
			habits.Watches = append(habits.Watches, record.Watch{
				Group: w.Group, Version: w.Version, Resource: w.Resource, Kind: w.Kind, Namespaced: w.Namespaced,
				Namespace: w.Namespace, Selector: w.Labels, FieldSelector: w.Fields,
			})
		}
		failures, _ := ran.log.errors()
		for _, text := range limited(slices.Concat(s.Unseen(), ran.unseen(), failures)) {
			habits.Unseen = append(habits.Unseen, redact.Clip(secrets.Text(text), maxNoteBytes))
		}
		return nil
	})
	return habits, err
}

// habits gives what the log shows. isEmpty reports whether a kind is watched and has no object.
func (l *operatorLog) habits(isEmpty func(group, kind string) bool) Habits {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := Habits{Controllers: slices.Sorted(maps.Keys(l.started)), Untried: len(l.started) > 0}
	for _, name := range h.Controllers {
		c := l.started[name]
		h.Untried = h.Untried && isEmpty(c.group, c.kind)
		if c.unseen != "" {
			h.Blind = fmt.Sprintf("its controller %s has a %s, which lull cannot see", name, c.unseen)
		}
	}
	if !l.reports && !h.Untried {
		h.Blind = "it does not report its reconciles, so lull cannot see its timers"
	}
	for _, key := range slices.Sorted(maps.Keys(l.wake)) {
		if after := l.wake[key].after; h.Timer == 0 || after < h.Timer {
			h.Timer, h.TimerKey = after, key
		}
	}
	return h
}
