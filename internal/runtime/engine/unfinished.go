package engine

import (
	"sync"

	"k8s.io/utils/lru"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// maxUnfinished is as many events as a process takes at once.
const maxUnfinished = 64

// unfinished remembers which keys of an event have succeeded, until all have. An
// event may give more keys than one invocation can run, and each redelivery would
// otherwise start at the first again.
type unfinished struct{ events *lru.Cache }

type eventKey struct {
	id     string
	object kube.Ref
}

func eventKeyOf(hint sources.Hint) eventKey { return eventKey{eventID(hint), hint.Object} }

func newUnfinished() unfinished { return unfinished{lru.New(maxUnfinished)} }

// begin gives the keys that succeeded in earlier deliveries of the event.
func (u unfinished) begin(hint sources.Hint) *sync.Map {
	if succeeded, known := u.events.Get(eventKeyOf(hint)); known {
		return succeeded.(*sync.Map)
	}
	succeeded := &sync.Map{}
	u.events.Add(eventKeyOf(hint), succeeded)
	return succeeded
}

// note is called by the run, since that may outlast the delivery that began it.
func (u unfinished) note(hints []sources.Hint, key string) {
	for _, hint := range hints {
		if succeeded, known := u.events.Get(eventKeyOf(hint)); known {
			succeeded.(*sync.Map).Store(key, true)
		}
	}
}

func (u unfinished) end(hint sources.Hint) { u.events.Remove(eventKeyOf(hint)) }
