package engine

import (
	"context"
	"fmt"
	"sync"

	"lull.dev/lull/sources"
)

// scopedKey keeps a dry run of a key from sharing, or waiting for, a real one.
type scopedKey struct {
	key    string
	dryRun bool
}

// merger lets requests for one key share runs. A request never shares a run
// that has begun, whose reads may be older than the request's cause.
type merger struct {
	mu sync.Mutex
	// waiting has an entry while a run is under way for that id. It holds the
	// next run, if any request has asked for one.
	waiting map[scopedKey]*sharedRun
}

type sharedRun struct {
	hints  []sources.Hint
	run    func([]sources.Hint) (Result, error)
	done   chan struct{}
	result Result
	err    error
}

func (m *merger) join(ctx context.Context, id scopedKey, hint sources.Hint, run func([]sources.Hint) (Result, error)) (Result, error) {
	hint.Body = nil
	m.mu.Lock()
	next, running := m.waiting[id]
	if next == nil {
		next = &sharedRun{run: run, done: make(chan struct{})}
	}
	next.hints = append(next.hints, hint)
	if m.waiting == nil {
		m.waiting = map[scopedKey]*sharedRun{}
	}
	m.waiting[id] = next
	if !running {
		go m.drain(id)
	}
	m.mu.Unlock()

	select {
	case <-next.done:
		return next.result, next.err
	case <-ctx.Done():
		return Result{}, fmt.Errorf("%s: still waiting for an earlier pass: %w", id.key, ctx.Err())
	}
}

func (m *merger) drain(id scopedKey) {
	for next := m.take(id); next != nil; next = m.take(id) {
		next.result, next.err = next.run(next.hints)
		close(next.done)
	}
}

func (m *merger) take(id scopedKey) *sharedRun {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := m.waiting[id]
	m.waiting[id] = nil
	if next == nil {
		delete(m.waiting, id)
	}
	return next
}
