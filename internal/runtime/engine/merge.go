package engine

import (
	"context"
	"fmt"
	"sync"

	"lull.dev/lull/sources"
)

type passID struct {
	key    string
	dryRun bool
}

// merger lets requests for one key share passes. A request never shares a pass
// that has begun, whose reads may be older than the request's cause.
type merger struct {
	mu sync.Mutex
	// waiting has an entry while a pass runs for that id. It holds the pass
	// that runs next, if any request has asked for one.
	waiting map[passID]*sharedPass
}

type sharedPass struct {
	hints  []sources.Hint
	run    func([]sources.Hint) (Result, error)
	done   chan struct{}
	result Result
	err    error
}

func (m *merger) join(ctx context.Context, id passID, hint sources.Hint, run func([]sources.Hint) (Result, error)) (Result, error) {
	hint.Body = nil
	m.mu.Lock()
	pass, running := m.waiting[id]
	if pass == nil {
		pass = &sharedPass{run: run, done: make(chan struct{})}
	}
	pass.hints = append(pass.hints, hint)
	if m.waiting == nil {
		m.waiting = map[passID]*sharedPass{}
	}
	m.waiting[id] = pass
	if !running {
		go m.drain(id)
	}
	m.mu.Unlock()

	select {
	case <-pass.done:
		return pass.result, pass.err
	case <-ctx.Done():
		return Result{}, fmt.Errorf("%s: still waiting for an earlier pass: %w", id.key, ctx.Err())
	}
}

func (m *merger) drain(id passID) {
	for pass := m.take(id); pass != nil; pass = m.take(id) {
		pass.result, pass.err = pass.run(pass.hints)
		close(pass.done)
	}
}

func (m *merger) take(id passID) *sharedPass {
	m.mu.Lock()
	defer m.mu.Unlock()
	pass := m.waiting[id]
	m.waiting[id] = nil
	if pass == nil {
		delete(m.waiting, id)
	}
	return pass
}
