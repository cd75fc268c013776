package adapter

import (
	"hash/maphash"
	"sync"
	"time"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// An object is handed over as a create, so that no predicate drops a change that
// it cannot see. But some reconcilers stamp the status on every pass, and rely on
// a predicate to drop the event of that write. They would wake themselves for
// ever. So once an object has come back many times in a row as the program's own
// write, it is handed over as an informer would: as an update of the last version.

const (
	// loopEchoes in a row make a loop, however long a round over all objects takes.
	loopEchoes = 10
	maxEchoing = 4096
	// The events of one pass's writes come within sameBurst of each other.
	sameBurst = 10 * time.Second
)

// echoes follows the program's writes as they come back.
type echoes struct {
	mu      sync.Mutex
	objects *lru.Cache
	// delivered tells a redelivery, which no predicate may drop, from an echo.
	delivered *lru.Cache
	seed      maphash.Seed
}

type delivery struct {
	informer any
	object   kube.Ref
	eventID  uint64
}

type echo struct {
	// version is that of the program's last write.
	version string
	// count is how many of its versions have come back in a row, the last being counted.
	count     int
	counted   string
	countedAt time.Time
	// handed is what the handlers last saw. It is only kept near a loop.
	handed map[any]client.Object
}

func newEchoes() *echoes {
	return &echoes{objects: lru.New(maxEchoing), delivered: lru.New(maxEchoing), seed: maphash.MakeSeed()}
}

func (e *echoes) wrote(object kube.Ref, version string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	known := e.recent(object)
	if known == nil {
		known = &echo{}
		e.objects.Add(object, known)
	}
	known.version = version
}

func (e *echoes) recent(object kube.Ref) *echo {
	value, _ := e.objects.Get(object)
	known, _ := value.(*echo)
	return known
}

// before notes that the handlers of an informer are about to see an object. In a
// loop it gives the version that they saw last, and otherwise nil.
func (e *echoes) before(informer any, hint sources.Hint, object client.Object) client.Object {
	e.mu.Lock()
	defer e.mu.Unlock()
	this := delivery{informer, hint.Object, maphash.String(e.seed, hint.ID)}
	if _, again := e.delivered.Get(this); again && hint.ID != "" {
		return nil
	}
	e.delivered.Add(this, true)
	known := e.recent(hint.Object)
	if known == nil || known.version != object.GetResourceVersion() {
		e.objects.Remove(hint.Object)
		return nil
	}
	if known.counted != known.version {
		known.count, known.counted, known.countedAt = known.count+1, known.version, time.Now()
	}
	// A later event about the same version has another cause, such as a replay.
	if known.count < loopEchoes || time.Since(known.countedAt) > sameBurst {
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
