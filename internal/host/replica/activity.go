package replica

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"lull.dev/lull/internal/host/apicall"
)

// Activity is what the client has done so far. Leader election and Events do not count.
type Activity struct {
	// Last is when it last did something new: a first read of a URL, a write that changed
	// an object, or the receipt of an event. It is now while any call is under way.
	Last time.Time
	// Calls counts its requests about resources.
	Calls int
	// Watched are the resources that it has watched.
	Watched sets.Set[schema.GroupResource]
	// Copying names a resource that is being copied, if any, and Copied counts the objects that lists have brought.
	Copying string
	Copied  int
	// Restless is the object that it has changed most often, and Changes how often.
	Restless string
	Changes  int
}

// slowCall is how long a repeated call may take before its answer counts as activity.
const slowCall = 500 * time.Millisecond

type activity struct {
	copied atomic.Int64

	mu       sync.Mutex
	last     time.Time
	calls    int
	underWay int
	urls     sets.Set[string]
	watched  sets.Set[apicall.Selection]
	inCopy   map[string]int
}

func newActivity() *activity {
	return &activity{urls: sets.New[string](), watched: sets.New[apicall.Selection](), inCopy: map[string]int{}}
}

// Activity gives a snapshot, and is cheap enough to call many times a second.
func (r *Replica) Activity() Activity {
	a := r.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	now := Activity{Last: a.last, Calls: a.calls, Watched: sets.New[schema.GroupResource](), Copied: int(a.copied.Load())}
	for selection := range a.watched {
		now.Watched.Insert(selection.GroupResource())
	}
	for name := range a.inCopy {
		now.Copying = max(now.Copying, name)
	}
	if a.underWay > 0 || now.Copying != "" {
		now.Last = time.Now()
	}
	now.Restless, now.Changes = r.journal.mostChanged()
	return now
}

func (a *activity) touch() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last = time.Now()
}

// begin notes a call. Call end once it has been answered, or for a watch once that has begun.
func (a *activity) begin(c apicall.Call) (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.IsElection() || c.IsEvent() {
		return func() {}
	}
	a.calls++
	if c.Watch {
		a.watched.Insert(c.Selection())
	}
	// An informer that lists again, or a client that polls, asks for nothing new.
	url := fmt.Sprint(c.Method, c.Watch, c.Version, c, c.Query["labelSelector"], c.Query["fieldSelector"], c.Query["continue"])
	isNew, began := !a.urls.Has(url), time.Now()
	a.urls.Insert(url)
	a.underWay++
	return sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.underWay--
		if isNew || time.Since(began) > slowCall {
			a.last = time.Now()
		}
	})
}

func (a *activity) copying(res *resource) (done func()) {
	name := res.GroupResource().String()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inCopy[name]++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.inCopy[name]--; a.inCopy[name] == 0 {
			delete(a.inCopy, name)
		}
	}
}

// events is the body of a watch, which counts as activity whenever it brings something.
type events struct {
	io.ReadCloser
	activity *activity
	answered func()
}

func (e events) Read(buffer []byte) (int, error) {
	n, err := e.ReadCloser.Read(buffer)
	if n > 0 {
		e.activity.touch()
		e.answered()
	}
	return n, err
}
