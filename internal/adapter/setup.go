package adapter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"lull.dev/lull/internal/runtime/service"
)

const (
	// Some programs add their controllers from a goroutine, beside Start. Start
	// waits until that has been quiet for quietTime, and for the first of them firstWait.
	quietTime = time.Second
	firstWait = 5 * time.Second
)

// setup collects what a program adds to its manager, and what of that cannot sleep.
type setup struct {
	webhooks *webhookRegistry
	skipped  []string
	// maker is the goroutine that made the manager.
	maker string

	mu          sync.Mutex
	controllers []controller.Controller
	refusals    []string
	// touched is when another goroutine last added something.
	touched time.Time
	ended   bool
	// late has what was added after the set-up ended.
	late chan error
}

func newSetup(skipped []string) *setup {
	s := &setup{skipped: skipped, maker: goroutine(), late: make(chan error, 1)}
	s.webhooks = &webhookRegistry{registered: s.addWebhook}
	return s
}

// goroutine names the calling one, by the first words of its stack.
func goroutine() string {
	stack := make([]byte, 32)
	name, _, _ := bytes.Cut(stack[:runtime.Stack(stack, false)], []byte("["))
	return string(name)
}

func (s *setup) touch() {
	if goroutine() == s.maker {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touched = time.Now()
}

// refuse notes what cannot sleep. It returns an error only once it is too late for Start to.
func (s *setup) refuse(format string, args ...any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusal := fmt.Sprintf(format, args...)
	if !s.ended {
		s.refusals = append(s.refusals, refusal)
		return nil
	}
	err := cannotSleep([]string{refusal})
	select {
	case s.late <- err:
	default:
	}
	return err
}

func cannotSleep(refusals []string) error {
	if len(refusals) == 0 {
		return nil
	}
	return errors.New("this program cannot sleep as it is:\n- " + strings.Join(slices.Compact(refusals), "\n- "))
}

const (
	secondCache       = "a second cache"
	secondCacheWayOut = "Watch and read through the manager, and narrow its cache with Options.Cache"
	sourceWayOut      = "Return RequeueAfter to poll, or have the sender change an object that the controller watches"
)

func (s *setup) checkOptions(options manager.Options) {
	if options.NewCache != nil && reflect.ValueOf(options.NewCache).Pointer() != reflect.ValueOf(cache.New).Pointer() {
		_ = s.refuse("Options.NewCache makes a cache of its own. Leave it out, and give its settings in Options.Cache")
	}
	if options.Client.Cache != nil && options.Client.Cache.Reader != nil {
		_ = s.refuse("Options.Client.Cache.Reader, %T, is a second cache. %s", options.Client.Cache.Reader, secondCacheWayOut)
	}
}

func (s *setup) addWebhook(path string) {
	s.touch()
	if !slices.Contains(s.skipped, skipWebhooks) {
		// A late refusal ends Start, which is all that Register allows.
		_ = s.refuse("the webhook %s must answer at any time. Serve it from a Deployment of this binary with %s=%s, and set %s=%s here",
			path, service.RunVariable, runWebhooks, service.SkipVariable, skipWebhooks)
	}
}

func (s *setup) add(runnable manager.Runnable) error {
	s.touch()
	switch r := runnable.(type) {
	case controller.Controller:
		return s.addController(r)
	// These only serve the metrics and webhook servers, which are off.
	case *certwatcher.CertWatcher, *webhookRegistry:
		return nil
	case webhook.Server:
		s.addWebhook(fmt.Sprintf("server %T", r))
		return nil
	case cache.Cache, interface{ GetCache() cache.Cache }:
		return s.refuse("%T is a second cache, which would watch all day. %s", r, secondCacheWayOut)
	}
	if isController(runnable) {
		return s.refuse("the controller %s has a request type of its own, which no timer could store. Use reconcile.Request",
			nameOf(runnable.(logs).GetLogger(), fmt.Sprintf("%T", runnable)))
	}
	if slices.Contains(s.skipped, skipRunnables) {
		return nil
	}
	return s.refuse("the Runnable %s would stop whenever the program sleeps. Make it a controller that returns RequeueAfter, "+
		"or run it in a Deployment of this binary with %s=%s, and set %s=%s here",
		describeRunnable(runnable), service.RunVariable, runWebhooks, service.SkipVariable, skipRunnables)
}

type logs interface{ GetLogger() logr.Logger }

// isController also knows one whose requests are of another type, which no
// interface could name.
func isController(runnable manager.Runnable) bool {
	_, plain := runnable.(controller.Controller)
	_, generic := runnable.(interface {
		logs
		Warmup(context.Context) error
	})
	return plain || generic
}

func describeRunnable(runnable manager.Runnable) string {
	switch r := runnable.(type) {
	case manager.RunnableFunc:
		return runtime.FuncForPC(reflect.ValueOf(r).Pointer()).Name()
	case *manager.Server:
		return fmt.Sprintf("%T %q", r, r.Name)
	}
	return fmt.Sprintf("%T", runnable)
}

func (s *setup) addController(c controller.Controller) error {
	s.mu.Lock()
	ended := s.ended
	if !ended {
		s.controllers = append(s.controllers, c)
	}
	s.mu.Unlock()
	if ended {
		return s.refuse("the controller %s was added after Start, when the watches were already declared. Add it before Start",
			nameOf(c.GetLogger(), fmt.Sprintf("%T", c)))
	}
	return nil
}

func (s *setup) refuseLateWatch(kind string) error {
	return s.refuse("a watch on %s was added after Start, and would be lost at each sleep. Add it when the controller is built", kind)
}

// await returns what was added, once no more seems to be coming.
func (s *setup) await(ctx context.Context) (controllers []controller.Controller, refusals []string, err error) {
	for began := time.Now(); !s.tryEnd(began); {
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(quietTime / 20):
		}
	}
	if len(s.controllers) == 0 && len(s.refusals) == 0 {
		return nil, nil, errors.New("the manager has no controller: add them before Start")
	}
	return s.controllers, s.refusals, nil
}

func (s *setup) tryEnd(began time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isEmpty := len(s.controllers) == 0 && len(s.refusals) == 0
	s.ended = time.Since(s.touched) > quietTime && (!isEmpty || time.Since(began) > firstWait)
	return s.ended
}

// lateRefusal is the error for what was added after the set-up ended, if anything was.
func (s *setup) lateRefusal() error {
	select {
	case err := <-s.late:
		return err
	default:
		return nil
	}
}
