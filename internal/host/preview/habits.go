package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/replica"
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
		habits = ran.log.habits(watches)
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

// habits gives those that the log shows.
func (l *operatorLog) habits(watches []replica.Watch) Habits {
	l.mu.Lock()
	defer l.mu.Unlock()
	controllers := l.state.Controllers
	h := Habits{Controllers: slices.Sorted(maps.Keys(controllers)), Blind: l.state.UnseenSource(), Untried: len(controllers) > 0}
	for _, c := range controllers {
		h.Untried = h.Untried && isWatchedAndEmpty(c.Kind, watches)
	}
	if !l.state.Reports && !h.Untried {
		h.Blind = operatorlog.NoReports
	}
	for _, key := range slices.Sorted(maps.Keys(l.requeues)) {
		if after := l.requeues[key].after; h.Timer == 0 || after < h.Timer {
			h.Timer, h.TimerKey = after, key
		}
	}
	return h
}

func isWatchedAndEmpty(kind schema.GroupKind, watches []replica.Watch) bool {
	watched, objects := false, 0
	for _, watch := range watches {
		if watch.Group == kind.Group && watch.Kind == kind.Kind {
			watched, objects = true, objects+watch.Objects
		}
	}
	return watched && objects == 0
}
