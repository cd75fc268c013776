package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// trial is a test within a test. Its failures are a value, and it can be
// abandoned half way.
type trial struct {
	testing.TB
	ctx context.Context

	mu        sync.Mutex
	failures  []string
	cleanups  []func()
	abandoned bool
}

// try runs a trial and its cleanups, and returns its failures.
func try(parent testing.TB, run func(*trial)) error {
	ctx, cancel := context.WithCancel(parent.Context())
	t := &trial{TB: parent, ctx: ctx}
	alone(func() { run(t) })
	cancel()
	for _, cleanup := range slices.Backward(t.cleanups) {
		alone(cleanup)
	}
	if t.Failed() {
		return errors.New(strings.Join(t.failures, "\n"))
	}
	return nil
}

// alone survives a runtime.Goexit in run.
func alone(run func()) {
	var done sync.WaitGroup
	done.Go(run)
	done.Wait()
}

// abandon ends the trial. What its scenario checks on the way out no longer
// counts, since the story was not told to its end.
func (t *trial) abandon() {
	t.mu.Lock()
	t.abandoned = true
	t.mu.Unlock()
	runtime.Goexit()
}

func (t *trial) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.abandoned {
		t.failures = append(t.failures, fmt.Sprintf(format, args...))
	}
}

func (t *trial) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.failures) > 0
}

func (t *trial) Cleanup(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *trial) Fail() {
	if !t.Failed() {
		t.Error("failed")
	}
}

func (t *trial) FailNow()                          { t.Fail(); t.abandon() }
func (t *trial) Error(args ...any)                 { t.Errorf("%s", fmt.Sprint(args...)) }
func (t *trial) Fatal(args ...any)                 { t.Error(args...); t.abandon() }
func (t *trial) Fatalf(format string, args ...any) { t.Errorf(format, args...); t.abandon() }
func (t *trial) Context() context.Context          { return t.ctx }
func (t *trial) Output() io.Writer                 { return io.Discard }
func (t *trial) Log(...any)                        {}
func (t *trial) Logf(string, ...any)               {}
func (t *trial) Helper()                           {}
