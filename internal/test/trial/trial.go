// Package trial runs a test within a test, and gives its failures as a value.
package trial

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

// recorder is a testing.TB that keeps its failures to itself, and can be
// abandoned half way.
type recorder struct {
	testing.TB
	ctx context.Context

	mu        sync.Mutex
	failures  []string
	cleanups  []func()
	abandoned bool
}

// Run runs a trial and its cleanups, and returns its failures.
func Run(parent testing.TB, run func(testing.TB)) error {
	ctx, cancel := context.WithCancel(parent.Context())
	t := &recorder{TB: parent, ctx: ctx}
	Alone(func() { run(t) })
	cancel()
	for _, cleanup := range slices.Backward(t.cleanups) {
		Alone(cleanup)
	}
	if t.Failed() {
		return errors.New(strings.Join(t.failures, "\n"))
	}
	return nil
}

// Alone survives a runtime.Goexit in run.
func Alone(run func()) {
	var done sync.WaitGroup
	done.Go(run)
	done.Wait()
}

// SkipNow ends the trial. What its scenario checks on the way out no longer
// counts, since the story was not told to its end.
func (t *recorder) SkipNow() {
	t.mu.Lock()
	t.abandoned = true
	t.mu.Unlock()
	runtime.Goexit()
}

func (t *recorder) Errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.abandoned {
		t.failures = append(t.failures, fmt.Sprintf(format, args...))
	}
}

func (t *recorder) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.failures) > 0
}

func (t *recorder) Cleanup(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *recorder) Fail() {
	if !t.Failed() {
		t.Error("failed")
	}
}

func (t *recorder) FailNow()                          { t.Fail(); t.SkipNow() }
func (t *recorder) Error(args ...any)                 { t.Errorf("%s", fmt.Sprint(args...)) }
func (t *recorder) Fatal(args ...any)                 { t.Error(args...); t.SkipNow() }
func (t *recorder) Fatalf(format string, args ...any) { t.Errorf(format, args...); t.SkipNow() }
func (t *recorder) Context() context.Context          { return t.ctx }
func (t *recorder) Output() io.Writer                 { return io.Discard }
func (t *recorder) Log(...any)                        {}
func (t *recorder) Logf(string, ...any)               {}
func (t *recorder) Helper()                           {}
func (t *recorder) Skip(...any)                       { t.SkipNow() }
func (t *recorder) Skipf(string, ...any)              { t.SkipNow() }
