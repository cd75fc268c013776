package adapter

import (
	"sync"
	"time"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/shared/kube"
)

// An object is handed over as a create, so that no predicate drops a change that
// it cannot see. But some reconcilers stamp the status on every pass, and rely on
// a predicate to drop the event of that write. They would wake themselves for
// ever. So once an object has come back many times in a row as the program's own
// write, it is handed over as an informer would: as an update of the last version.

const (
	// loopEchoes in a row, each within loopWindow of its write, make a loop.
	loopEchoes = 10
	loopWindow = 10 * time.Second
	maxEchoing = 256
)

// echoes follows the program's writes as they come back.
type echoes struct {
	mu      sync.Mutex
	objects *lru.Cache
}

type echo struct {
	// version is that of the program's last write, and at its time.
	version string
	at      time.Time
	// count is how many of its versions have come back in a row, the last being counted.
	count   int
	counted string
	// handed is what the handlers last saw. It is only kept near a loop.
	handed map[any]client.Object
}

func newEchoes() *echoes { return &echoes{objects: lru.New(maxEchoing)} }

func (e *echoes) wrote(object kube.Ref, version string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.recent(object)
	if known == nil {
		known = &echo{}
		e.objects.Add(object, known)
	}
	known.version, known.at = version, time.Now()
}

func (e *echoes) recent(object kube.Ref) *echo {
	value, _ := e.objects.Get(object)
	known, _ := value.(*echo)
	if known == nil || time.Since(known.at) > loopWindow {
		return nil
	}
	return known
}

// before notes that the handlers of an informer are about to see an object. In a
// loop it gives the version that they saw last, and otherwise nil.
func (e *echoes) before(informer any, ref kube.Ref, object client.Object) client.Object {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.recent(ref)
	if known == nil || known.version != object.GetResourceVersion() {
		e.objects.Remove(ref)
		return nil
	}
	if known.counted != known.version {
		known.count, known.counted = known.count+1, known.version
	}
	if known.count < loopEchoes {
		return nil
	}
	if known.handed == nil {
		known.handed = map[any]client.Object{}
	}
	last := known.handed[informer]
	known.handed[informer] = object
	return last
}

// isLooping reports whether the handlers now judge an object's changes for themselves.
func (e *echoes) isLooping(object kube.Ref) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.recent(object)
	return known != nil && known.count > loopEchoes
}

// reset follows a failure, whose redelivery no predicate may drop.
func (e *echoes) reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.objects.Clear()
}
