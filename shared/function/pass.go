package function

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"lull.dev/lull/shared/kube"
)

// Clock is time as a function sees it, so that tests can move it.
type Clock interface {
	Now() time.Time
	// Sleep waits for d, or until ctx ends.
	Sleep(ctx context.Context, d time.Duration) error
}

// Pass is what a function is handed for one key. It is safe for concurrent use.
type Pass struct {
	Kube  *kube.Client
	Log   *slog.Logger
	Clock Clock
	// InSweep is true when the key is one of all keys.
	InSweep bool
	// Deadline is when the invocation must end, by Clock. It is zero for a
	// command, which has none.
	Deadline time.Time
	// Key is the key that the pass treats, or [AllKeys] while a sweep lists.
	Key string
	// Record is for lull to set and use. Leave it nil in a Pass of your own making.
	Record record

	mu    sync.Mutex
	wakes map[string]time.Time
	notes []string
}

// Now is the current time.
func (p *Pass) Now() time.Time { return p.Clock.Now() }

// Sleep waits for d. It fails at once if that would pass the deadline.
func (p *Pass) Sleep(ctx context.Context, d time.Duration) error {
	if !p.Deadline.IsZero() && p.Now().Add(d).After(p.Deadline) {
		return context.DeadlineExceeded
	}
	return p.Clock.Sleep(ctx, d)
}

// Note reports something that is neither a change nor a failure, such as a
// rollout that waits. It shows in the reply, the log and `lull plan`.
func (p *Pass) Note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes = append(p.notes, note)
}

// Notes lists the notes so far, sorted, without repeats and with Secrets' values masked.
func (p *Pass) Notes() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var notes []string
	for _, note := range p.notes {
		notes = append(notes, p.Kube.Secrets().Text(note))
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
