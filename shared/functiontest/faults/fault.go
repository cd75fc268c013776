package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// Fault is what goes wrong at one call.
type Fault string

// The faults. Each strikes one call of one delivery.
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
	// Overtaken is Rival, after the Matrix's Upset.
	Overtaken Fault = "a second invocation runs meanwhile on newer inputs"
	// Undone and Denied are fights. They last for many deliveries of the event.
	Undone Fault = "a tireless rival undoes it"
	Denied Fault = "a webhook keeps denying it"
)

func (f Fault) status() rig.Reply {
	return map[Fault]rig.Reply{
		Conflict: http.StatusConflict, Gone: http.StatusGone, Throttled: http.StatusTooManyRequests,
		Broken: http.StatusInternalServerError, Forbidden: http.StatusForbidden,
	}[f]
}

func (f Fault) isFight() bool { return f == Undone || f == Denied }

// purpose tells apart the engine's writes to the record.
type purpose string

const (
	storesTimers purpose = "(timers)"
	storesRetry  purpose = "(retry)"
	takesLock    purpose = "(lock)"
	freesLock    purpose = "(unlock)"
)

func purposeOf(call rig.Call) purpose {
	switch {
	case !rig.IsRecord(call):
		return ""
	case bytes.Count(call.Body, []byte(`"lull.dev/`)) == 1 && bytes.Contains(call.Body, []byte(`\"failure\":`)):
		return storesRetry
	case bytes.Contains(call.Body, []byte(record.TimersAnnotation)):
		return storesTimers
	case bytes.Contains(call.Body, []byte(`"holderIdentity":null`)):
		return freesLock
	case bytes.Contains(call.Body, []byte(`"holderIdentity"`)):
		return takesLock
	}
	return ""
}

// site is a call's identity. Parallel calls arrive in any order, so it is the
// nth call of its description and not the nth of all.
type site struct {
	verb, group, resource, namespace, name, selectors string
	purpose                                           purpose
	outside, laterPage                                bool
	nth                                               int
}

func siteOf(call rig.Call, outside bool) site {
	s := site{
		verb: call.Verb, group: call.Group, resource: call.Resource, namespace: call.Namespace, name: call.Name, outside: outside,
		selectors: strings.TrimSpace(call.Query.Get("labelSelector") + " " + call.Query.Get("fieldSelector")),
		laterPage: call.Query.Has("continue"), purpose: purposeOf(call),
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
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s #%d", s.call(), s.selectors, s.purpose, s.nth)), " ")
}

// shape is the same for calls that a short run takes to be alike.
func (s site) shape() string {
	if s.isRecord() && s.verb == "get" && s.nth > 1 {
		// The first read is for the pause. The others come before a write.
		return "get the record again"
	}
	return s.verb + " " + s.resource + string(s.purpose)
}

func (s site) isRecord() bool { return rig.IsRecord(s.call()) }
func (s site) isEvent() bool  { return s.resource == kube.Events.Plural }

// isNamed is false for a list, and for a create with generateName.
func (s site) isNamed() bool { return s.name != "" && !strings.HasSuffix(s.name, "*") }

// isRepair holds for a write that the function makes for its own purpose.
func (s site) isRepair() bool { return rig.IsWrite(s.call()) && !s.isRecord() && !s.isEvent() }

// observed is a call of a run without faults.
type observed struct {
	site
	succeeded bool
	// builtIn says that the call is about one of the server's own objects.
	builtIn bool
}

// canBeFought holds for the first write to an object that a rival can put back.
func (o observed) canBeFought() bool {
	return o.succeeded && o.isRepair() && o.nth == 1 && !o.outside && o.isNamed() && !o.builtIn
}

// faultsAt are all that can happen to a call.
func (s Matrix) faultsAt(call observed) []Fault {
	all := []Fault{DiesBefore, ReplyLost, Broken, Hangs, Rival}
	// To the engine's own calls, these are no different from a 500.
	if !call.isRecord() {
		all = append(all, Throttled)
	}
	if !call.outside && !call.isRecord() {
		all = append(all, Gone)
	}
	if !call.outside {
		all = append(all, Conflict)
	}
	isWrite, isCheck := rig.IsWrite(call.call()), call.verb == "check"
	// A read changes nothing, so a crash after it is the same as a crash before it.
	if isWrite {
		all = append(all, DiesAfter)
	}
	if isWrite && s.Upset != nil && !call.isRecord() {
		all = append(all, Overtaken)
	}
	if !isWrite && !isCheck {
		all = append(all, Forbidden)
	}
	if call.succeeded && call.isNamed() && !call.builtIn && call.verb != "create" && !isCheck {
		all = append(all, Deleted)
		if !call.outside {
			all = append(all, Recreated)
		}
	}
	return all
}

// injection is a fault and where it strikes.
type injection struct {
	fault Fault
	at    site
	// warm strikes a process that has served the earlier deliveries.
	warm bool
}

func (i injection) String() string {
	switch {
	case i.fault == "":
		return "in a warm process with no fault"
	case i.warm:
		return fmt.Sprintf("in a warm process at %s, %s", i.at, i.fault)
	}
	return fmt.Sprintf("at %s, %s", i.at, i.fault)
}

// coldAndWarm gives a case both ways. A hang needs a process with a short
// deadline, and a fight warms a process of its own.
func (i injection) coldAndWarm() []injection {
	if i.fault == Hangs || i.fault.isFight() {
		return []injection{i}
	}
	return []injection{i, {fault: i.fault, at: i.at, warm: true}}
}

// isLikeAnother holds for a case that seldom shows more than a 500 does, or than a
// death after the write before it. Only a list gives 410 a meaning.
func (i injection) isLikeAnother() bool {
	if i.at.outside {
		return false
	}
	return (i.fault == Gone && i.at.verb != "list") || ((i.fault == Throttled || i.fault == DiesBefore) && !rig.IsWrite(i.at.call()))
}

// coldOrWarm picks one way to try a case, for a short run. A fault is tried warm
// only if a similar one is tried cold: a 500, a deletion, or a rival's newer inputs.
func (i injection) coldOrWarm() injection {
	i.warm = (i.fault == ReplyLost || i.fault == Recreated || i.fault == Rival) && !i.at.isRecord()
	return i
}

// changesInputs holds if the run without faults is no longer the one to match.
func (i injection) changesInputs() bool {
	return i.fault == Overtaken || ((i.fault == Deleted || i.fault == Recreated) && !i.at.isRecord())
}

// takesRecord holds if the function cannot keep its timers, whatever it does.
func (i injection) takesRecord() bool {
	return i.at.isRecord() && (i.fault == Deleted || i.fault == Recreated || i.fault == Forbidden)
}
