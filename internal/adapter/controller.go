package adapter

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// sourceWait bounds the start of a controller's sources. Those on the manager's
// cache call nothing, so only one on another cache takes any time.
const sourceWait = 5 * time.Second

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// idleController is a controller whose sources have started, and whose workers never will.
type idleController struct {
	controller.Controller
	name  string
	queue queue
	// turn lets one reconcile run at a time. That is controller-runtime's
	// default, and a reconciler may rely on it.
	turn *semaphore.Weighted
}

// queueTap is a source that only takes hold of its controller's queue.
type queueTap struct {
	queues chan queue
	// result is what the tap's start returns.
	result error
}

func (t *queueTap) Start(_ context.Context, q queue) error {
	t.queues <- q
	return t.result
}

func (*queueTap) String() string { return "lull" }

var errNoWorkers = errors.New("the workers must not start")

// start starts the sources, and gives the names of those that cannot sleep.
func (c *idleController) start(ctx context.Context, handlers func() int) (foreign []string, err error) {
	tap := &queueTap{queues: make(chan queue, 1)}
	if err := c.Watch(tap); err != nil {
		return nil, err
	}
	before := handlers()
	started := make(chan error, 1)
	go func() { started <- c.startSources(ctx, tap) }()
	var waiting bool
	select {
	case err = <-started:
	case <-time.After(sourceWait):
		waiting = true
	}
	sources := slices.DeleteFunc(observationsOf(c.GetLogger()).startedSources(), func(name string) bool { return name == tap.String() })
	foreign = foreignSources(sources, handlers()-before)
	switch {
	case err != nil || len(foreign) > 0:
		return foreign, err
	case waiting:
		return []string{"a source that does not start"}, nil
	}
	c.queue = <-tap.queues
	return nil, nil
}

func (c *idleController) startSources(ctx context.Context, tap *queueTap) error {
	if warm, ok := c.Controller.(interface{ Warmup(context.Context) error }); ok {
		if err := warm.Warmup(ctx); err != nil || len(tap.queues) > 0 {
			return err
		}
	}
	// The controller has switched warming up off. If a source fails, Start returns
	// before it starts a worker, and leaves the other sources as they are.
	tap.result = errNoWorkers
	err := c.Start(ctx)
	if errors.Is(err, errNoWorkers) {
		return nil
	}
	return err
}

// foreignSources are those that do not draw on the manager's cache. A source of
// the program's own type passes if it added a handler there.
func foreignSources(sources []string, handlers int) []string {
	var channels, kinds, others []string
	for _, source := range sources {
		sourceType, _, _ := strings.Cut(source, " source: ")
		switch sourceType {
		case "channel":
			channels = append(channels, "a channel source")
		case "func":
			others = append(others, "a func source")
		case "kind", "informer":
			kinds = append(kinds, source)
		default:
			others = append(others, "the source "+source)
		}
	}
	switch {
	case handlers < len(kinds):
		return append(channels, secondCache+" behind one of its sources ("+strings.Join(kinds, "; ")+")")
	case handlers < len(kinds)+len(others):
		return append(channels, others...)
	}
	return channels
}

// drain takes all that is in the queue, as keys.
func (c *idleController) drain() []string {
	var keys []string
	for c.queue.Len() > 0 {
		request, shutDown := c.queue.Get()
		if shutDown {
			break
		}
		c.queue.Forget(request)
		c.queue.Done(request)
		keys = append(keys, c.keyOf(request))
	}
	return keys
}

// keyOf gives "site:shop/blog" or "node:n1". A handler may queue any text, and a
// timer stores the key, so it is escaped.
func (c *idleController) keyOf(request reconcile.Request) string {
	if request.Namespace == "" {
		return c.name + ":" + url.PathEscape(request.Name)
	}
	return fmt.Sprintf("%s:%s/%s", c.name, url.PathEscape(request.Namespace), url.PathEscape(request.Name))
}

// lacksName holds for the key that a handler makes of a field that was not set.
func lacksName(key string) bool {
	_, object, _ := strings.Cut(key, ":")
	return object == "" || strings.HasSuffix(object, "/")
}

// requestOf is the inverse of keyOf. It is false for another controller's key.
func (c *idleController) requestOf(key string) (request reconcile.Request, ok bool) {
	object, ok := strings.CutPrefix(key, c.name+":")
	if !ok {
		return request, false
	}
	namespace, name, namespaced := strings.Cut(object, "/")
	if !namespaced {
		namespace, name = "", object
	}
	var badNamespace, badName error
	request.Namespace, badNamespace = url.PathUnescape(namespace)
	request.Name, badName = url.PathUnescape(name)
	return request, badNamespace == nil && badName == nil
}
