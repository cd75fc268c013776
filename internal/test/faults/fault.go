package faults

import (
	"fmt"
	"net/http"
	"strings"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// Fault is what goes wrong at one call.
type Fault string

// The faults.
const (
	DiesBefore Fault = "the process dies before it"
	DiesAfter  Fault = "the process dies after it"
	ReplyLost  Fault = "its reply is lost"
	Conflict   Fault = "it answers 409"
	Gone       Fault = "it answers 410"
	Throttled  Fault = "it answers 429"
	Broken     Fault = "it answers 500"
	Forbidden  Fault = "it answers 403"
	Hangs      Fault = "it hangs"
	// Deleted and Recreated strike just after a read of one object, or just
	// before a write to one.
	Deleted   Fault = "its object is deleted"
	Recreated Fault = "its object is recreated"
	Rival     Fault = "a second invocation runs meanwhile"
	// Overtaken is Rival, after the subject's Upset.
	Overtaken Fault = "a second invocation runs meanwhile on newer inputs"
)

func (f Fault) status() Reply {
	return map[Fault]Reply{
		Conflict: http.StatusConflict, Gone: http.StatusGone, Throttled: http.StatusTooManyRequests,
		Broken: http.StatusInternalServerError, Forbidden: http.StatusForbidden,
	}[f]
}

// site is a call's identity. Parallel calls arrive in any order, so it is the
// nth call of its description and not the nth of all.
type site struct {
	verb, resource, namespace, name, selectors string
	outside, laterPage                         bool
	nth                                        int
}

func siteOf(call rig.Call, outside bool) site {
	s := site{
		verb: call.Verb, resource: call.Resource, namespace: call.Namespace, name: call.Name, outside: outside,
		selectors: strings.TrimSpace(call.Query.Get("labelSelector") + " " + call.Query.Get("fieldSelector")),
		laterPage: call.Query.Has("continue"),
	}
	if s.isEvent() {
		s.name = "" // It follows from a UID.
	}
	return s
}

func (s site) call() rig.Call {
	return rig.Call{Verb: s.verb, Resource: s.resource, Namespace: s.namespace, Name: s.name}
}

func (s site) String() string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s #%d", s.call(), s.selectors, s.nth)), " ")
}

func (s site) shape() string { return s.verb + " " + s.resource }
func (s site) isRecord() bool {
	return s.resource == kube.Leases.Plural && s.namespace == rig.Namespace
}
func (s site) isEvent() bool { return s.resource == kube.Events.Plural }

// observed is a call of a run without faults.
type observed struct {
	site
	succeeded bool
}

// faultsAt are all that can happen to a call.
func (s Subject) faultsAt(call observed) []Fault {
	all := []Fault{DiesBefore, DiesAfter, ReplyLost, Throttled, Broken, Hangs, Rival}
	if !call.outside {
		all = append(all, Conflict, Gone)
	}
	if !call.call().IsWrite() {
		all = append(all, Forbidden)
	} else if s.Upset != nil && !call.isRecord() {
		all = append(all, Overtaken)
	}
	if call.succeeded && call.name != "" && call.verb != "create" {
		if all = append(all, Deleted); !call.outside {
			all = append(all, Recreated)
		}
	}
	return all
}

// injection is a fault and where it strikes.
type injection struct {
	fault Fault
	at    site
}

func (i injection) String() string { return fmt.Sprintf("at %s, %s", i.at, i.fault) }

// changesInputs holds if the run without faults is no longer the one to match.
func (i injection) changesInputs() bool {
	return i.fault == Overtaken || (i.fault == Deleted || i.fault == Recreated) && !i.at.isRecord()
}
