package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const stepTimeout = time.Minute

// stage is what a chapter acts on. After a step fails, later ones do nothing,
// so a chapter reads as a plain list of steps.
type stage struct {
	Options
	ctx      context.Context
	function *function.Function
	// file is the chapter's lull.yaml, and dir holds any files that it names.
	file    config.File
	dir     string
	plane   *controlplane.ControlPlane
	applier *apply.Applier
	// client is an administrator's.
	client *kube.Client
	runner *runner.Runner
	// allowNetwork is for an operator on a system with no sandbox.
	allowNetwork bool

	err      error
	cleanups []func()

	mu sync.Mutex
	// quiet hides what the runner reports.
	quiet bool
	// wakes is the count when the function was last seen asleep.
	wakes int
}

func (s *stage) print(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		_ = terminal.Of(s.Out).Say(terminal.Plain, line) // The steps are checked whether or not anyone reads.
	}
}

// say tells what is about to happen.
func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		s.print("\n"+format, args...)
	}
}

// do runs any step.
func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

// apply applies YAML, with any status, as an administrator.
func (s *stage) apply(format string, args ...any) {
	s.do(func() error { return s.applier.Apply(s.ctx, fmt.Appendf(nil, format, args...)) })
}

// remove deletes an object with no grace period, as a kubelet finally would.
func (s *stage) remove(kind kube.Kind, namespace, name string) {
	s.do(func() error {
		resource := schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Plural}
		return s.applier.Dynamic.Resource(resource).Namespace(namespace).Delete(s.ctx, name, *metav1.NewDeleteOptions(0))
	})
}

func (s *stage) removeAll(kind kube.Kind) {
	var objects []*metav1.PartialObjectMetadata
	s.do(func() (err error) {
		objects, err = kube.Resource[metav1.PartialObjectMetadata]{Kind: kind}.List(s.ctx, s.client, kube.Query{})
		return err
	})
	for _, object := range objects {
		s.remove(kind, object.Namespace, object.Name)
	}
}

// start installs the function, lets it make its first sweep unseen, and waits
// until it sleeps. environment is all that the function is given: its settings,
// and anything else. A second start replaces the first.
func (s *stage) start(environment map[string]string) {
	s.setQuiet(true)
	s.do(func() error {
		install, err := s.file.Resolve(s.Known, []string{s.function.Name}, environment)
		if err != nil {
			return err
		}
		if s.runner != nil {
			if err := s.runner.Stop(); err != nil {
				return err
			}
		}
		s.wakes = 0
		s.runner, err = runner.Start(s.ctx, runner.Options{
			Config: s.plane.Config, Install: install, Executable: s.Executable, Inherited: environment,
			AllowNetwork: s.allowNetwork, Hide: []string{s.plane.Kubeconfig},
			Address: "127.0.0.1:0", Idle: idle, Rollout: idle, Report: s.report, Logs: io.Discard,
		})
		return err
	})
	s.await("the function has made its first sweep and sleeps", s.hasSlept)
	s.setQuiet(false)
}

func (s *stage) setQuiet(quiet bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quiet = quiet
}

func (s *stage) report(component, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.quiet {
		_ = terminal.Of(s.Out).Say(terminal.Plain, "  "+component+" "+text) // As in print.
	}
}

func (s *stage) await(what string, holds func() (bool, error)) {
	s.do(func() error {
		condition := func(context.Context) (bool, error) { return holds() }
		err := wait.PollUntilContextTimeout(s.ctx, 10*time.Millisecond, stepTimeout, true, condition)
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("this did not happen within %s: %s", stepTimeout, what)
		}
		return err
	})
}

// expect waits until something holds, and the function has answered, and says so.
func (s *stage) expect(what string, holds func() (bool, error)) {
	s.await(what, func() (bool, error) {
		held, err := holds()
		return held && s.runner.Settled(), err
	})
	if s.err == nil {
		s.print("  ok: %s", what)
	}
}

// verify requires that something holds now, and says so.
func (s *stage) verify(what string, check func() error) {
	s.do(func() error {
		// A step within the check may have failed, which explains more.
		if err := check(); err != nil || s.err != nil {
			return fmt.Errorf("check that %s: %w", what, cmp.Or(s.err, err))
		}
		s.print("  ok: %s", what)
		return nil
	})
}

// expectAsleep requires that the function has woken since it last slept, and
// waits until its process has gone.
func (s *stage) expectAsleep() {
	s.expect("no "+s.function.Name+" process is running", s.hasSlept)
}

func (s *stage) hasSlept() (bool, error) {
	state := s.runner.State(s.function.Name)
	if state.Wakes == s.wakes || !s.runner.Asleep() {
		return false, nil
	}
	s.wakes = state.Wakes
	return true, nil
}

// onClose runs cleanup when the chapter has ended and the function has stopped.
func (s *stage) onClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) close() {
	if s.runner != nil {
		_ = s.runner.Stop() // Its cluster is thrown away.
	}
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
