// Package sleeper runs an unmodified operator as a function: it starts the operator at an event, behind a proxy, and stops it once
// it is idle. docs/operators.md describes that.
//
// A wake lasts from taking lull's lock to giving it up. It has one run of the operator, or several if the operator crashes.
package sleeper

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/relay"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/sources"
)

// sleeper is the function that stands for an operator.
type sleeper struct {
	name    string
	command []string
	runtime engine.Runtime
	// config is the cluster, under the operator's own account.
	config *rest.Config
	// holder is this process's name in the lock. A restarted container has the same, and need not wait.
	holder string
	// podIP is where the relay finds its webhooks.
	podIP func() string
	// variables are this process's own.
	variables      map[string]string
	stdout, stderr io.Writer

	// ctx ends with the process.
	ctx   context.Context
	pace  pace
	api   *apiClient
	wakes sync.WaitGroup

	mu sync.Mutex
	// wake is nil while the operator sleeps.
	wake *wake
}

// Serve answers events until ctx ends, and returns once the operator has been stopped.
func Serve(
	ctx context.Context, settings service.Settings, config *rest.Config, command []string, log *slog.Logger, stdout, stderr io.Writer,
) (err error) {
	if err := service.CheckName(settings.Functions); err != nil {
		return fmt.Errorf("name the operator in %s, or before --: %w", service.FunctionVariable, err)
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("cannot run the operator: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	host, _ := os.Hostname() // The address alone then tells copies apart.
	s := &sleeper{
		name: settings.Functions, command: command, config: rest.CopyConfig(config), holder: host + "_" + settings.Address,
		variables: settings.Environment, stdout: stdout, stderr: stderr, ctx: ctx,
	}
	s.podIP = sync.OnceValue(func() string { return ownAddress(s.config) })
	defer s.wakes.Wait()
	defer cancel()
	if s.pace, err = paceOf(settings.Environment[service.LeastSleepVariable]); err != nil {
		return err
	}
	if s.api, err = newAPIClient(config); err != nil {
		return err
	}
	svc, err := service.NewOf(ctx, settings, config, log, func(runtime engine.Runtime, options *receiver.Options) error {
		s.runtime = runtime
		s.runtime.Log = log.With("function", s.name)
		options.Handle, options.Watches, options.Serves = s.handle, s.isFor, s.name+"="+string(runtime.Mode)
		return nil
	})
	if err != nil {
		return err
	}
	events := svc.Handler
	svc.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Path == relay.WakePath {
			s.serveCall(w, r)
			return
		}
		events.ServeHTTP(w, r)
	})
	return svc.Run(ctx, settings, log)
}

func (s *sleeper) log() *slog.Logger { return s.runtime.Log }

func (s *sleeper) now() time.Time { return s.runtime.Clock.Now().UTC() }

// isFor reports whether an event can wake the operator.
func (s *sleeper) isFor(hint sources.Hint) bool {
	return (hint.Function == "" || hint.Function == s.name) && (hint.Sweep || hint.Action != "")
}

// handle wakes the operator, and answers once it sleeps again or the request is getting old.
// Knative keeps a pod only while it has a request.
func (s *sleeper) handle(ctx context.Context, delivery receiver.Delivery) ([]engine.Result, error) {
	hint := delivery.Hint
	if !s.isFor(hint) {
		return nil, nil
	}
	if delivery.DryRun {
		return nil, &receiver.Refusal{
			Status: http.StatusUnprocessableEntity,
			Cause:  s.name + " is an operator, which cannot be run dry here: preview it with lull plan",
		}
	}
	ctx, cancel := context.WithTimeout(ctx, holdRequest)
	defer cancel()
	w, err := s.join(ctx, hint)
	if err != nil {
		return nil, err
	}
	if hint.Revision != "" && hint.Revision == w.revision && !hint.Timer {
		// From here on the record says that the operator is awake, so the source replaces a pod that dies.
		if err := record.WriteReceipts(ctx, s.runtime.Cluster, s.runtime.Namespace, s.name, []string{hint.ID}); err != nil {
			s.log().WarnContext(ctx, "could not write a receipt, so the event may come again", "error", err)
		}
	}
	select {
	case <-w.done:
	case <-ctx.Done():
	}
	return []engine.Result{w.outcome()}, nil
}

// join waits until a wake has taken an event on. If the current wake is ending, the event goes to the next one.
func (s *sleeper) join(ctx context.Context, hint sources.Hint) (*wake, error) {
	for {
		w, joined := s.enter(hint)
		if w == nil {
			return nil, errStopping
		}
		ready := w.begun
		if !joined {
			ready = w.done
		}
		select {
		case <-ready:
		case <-ctx.Done():
			return nil, errLocked
		}
		if joined {
			return w, w.failure
		}
	}
}

// enter tells the wake of an event, and begins one if there is none. It gives nil once the process is ending.
func (s *sleeper) enter(hint sources.Hint) (_ *wake, heard bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, false
	}
	if s.wake != nil {
		return s.wake, s.wake.addHint(hint)
	}
	w := s.newWake(hint)
	w.addHint(hint)
	s.wake = w
	s.wakes.Go(func() {
		w.runWake(s.ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wake = nil
		close(w.done)
	})
	return w, true
}
