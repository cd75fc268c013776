package adapter

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"lull.dev/lull/internal/adapter/intercept"
	"lull.dev/lull/internal/adapter/livecache"
	"lull.dev/lull/internal/adapter/overlay"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// program is a manager's controllers, as the engine runs them.
type program struct {
	interceptor *intercept.Interceptor
	cache       *livecache.Cache
	outside     *outside
	schemas     overlay.Schemas
	usage       usage
	// values are those of the manager's BaseContext.
	values context.Context

	controllers []*idleController
	watched     []*livecache.Informer

	// All handlers of a controller fill its one queue, so they take turns, and
	// handlerSlot and handlerLists serve those whose turn it is.
	handlerTurn  *semaphore.Weighted
	handlerSlot  intercept.Slot
	handlerLists atomic.Pointer[livecache.Memo]
	// late are keys that were queued between turns. The turn guards them.
	late []string
	// plannedAt is when handlers last ran for a plan. The turn guards it too.
	plannedAt time.Time

	// live is the cluster as it is.
	live *world
}

// world is a cluster as reconciles see it: the real one, or one with a plan laid over it.
type world struct {
	// overlay is nil for the real one.
	overlay *overlay.Overlay
	echoes  *echoes
}

func newProgram(m *sleepingManager, options manager.Options) (*program, error) {
	p := &program{handlerTurn: semaphore.NewWeighted(1), live: &world{echoes: newEchoes()}}
	cluster, err := kube.Connect(m.config, m.settings.Concurrency)
	if err != nil {
		return nil, err
	}
	p.outside = &outside{
		settings: m.settings, setup: m.setup, cluster: cluster, live: p.live, held: p.newPlan(),
		log: slog.New(slog.NewJSONHandler(m.process.Stderr, &slog.HandlerOptions{Level: m.settings.LogLevel})),
	}
	server, _, err := rest.DefaultServerUrlFor(m.config)
	if err != nil {
		return nil, err
	}
	p.interceptor = intercept.New(p.outside, server, options.Scheme, m.settings.Concurrency)
	return p, nil
}

func (p *program) newPlan() *world {
	return &world{overlay: overlay.New(&p.schemas), echoes: newEchoes()}
}

// startSources waits for the set-up to end, and has each controller's sources add
// their handlers to the cache. They last until life ends.
func (p *program) startSources(ctx, life context.Context, setup *setup) error {
	controllers, refusals, err := setup.await(ctx)
	if err != nil {
		return err
	}
	for i, added := range controllers {
		c := &idleController{Controller: added, turn: semaphore.NewWeighted(1)}
		c.name = url.QueryEscape(nameOf(added.GetLogger(), "controller"))
		if slices.ContainsFunc(p.controllers, func(other *idleController) bool { return other.name == c.name }) {
			c.name = fmt.Sprintf("%s-%d", c.name, i+1)
		}
		if observationsOf(added.GetLogger()) == nil {
			p.outside.note("cannot tell whether %s has a channel source, since its logger is not from the manager's GetLogger", c.name)
		}
		foreign, err := c.start(livecache.WithMemo(p.handlerSlot.In(life), &p.handlerLists), p.cache.Handlers)
		if err != nil {
			return fmt.Errorf("start the sources of the controller %s: %w", c.name, err)
		}
		for _, source := range foreign {
			wayOut := sourceWayOut
			if strings.HasPrefix(source, secondCache) {
				wayOut = secondCacheWayOut
			}
			const refusal = "the controller %s has %s, and no event would wake the program for it. %s"
			refusals = append(refusals, fmt.Sprintf(refusal, c.name, source, wayOut))
		}
		p.controllers = append(p.controllers, c)
	}
	p.watched = p.cache.Seal(setup.refuseLateWatch)
	return cannotSleep(refusals)
}

// function is the program as the engine and the service know a function.
func (p *program) function(name string) (*function.Function, error) {
	watches, err := p.watches((*livecache.Informer).Kind)
	if err != nil {
		return nil, err
	}
	spec := function.Spec{Watches: watches, Reconcile: p.reconcileKey, Sweep: p.sweep}
	return function.Declare(name, p.summary(), func(struct{}) function.Spec { return spec }), nil
}

func (p *program) summary() string {
	var names []string
	for _, c := range p.controllers {
		names = append(names, c.name)
	}
	return "Runs the controllers " + strings.Join(names, ", ")
}

// KindOf serves the engine.
func (p *program) KindOf(ref kube.Ref) (kube.Kind, bool) { return p.interceptor.API.KindOf(ref) }

// IsOwnManager serves the engine.
func (p *program) IsOwnManager(name string) bool { return p.interceptor.IsOwnManager(name) }
