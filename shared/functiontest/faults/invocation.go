package faults

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/internal/test/trial"
	"lull.dev/lull/sources"
)

// patience bounds a wait, and runs out only in a test that fails.
const patience = 30 * time.Second

// brakeRecovery is enough for an object to earn back its whole allowance.
const brakeRecovery = 5 * time.Minute

var errSilence = errors.New("the test broke the connection")

// aim gives the fault for a call, or "". index counts the invocation's calls.
type aim func(at site, index int) Fault

func (i injection) aim(at site, _ int) Fault {
	if at == i.at {
		return i.fault
	}
	return ""
}

// invocation is one delivery, with at most one fault.
type invocation struct {
	stage *stage
	hint  sources.Hint
	aim   aim

	// status is the sender's view: a process that died gave a 502.
	status int
	calls  []observed
	// struck is the fault that happened, if any.
	struck injection
	// putOff says that the brake held a write back.
	putOff bool
	// rivalWrote says that a second invocation wrote while this one was held.
	rivalWrote bool
	// rivalStatus is that invocation's answer, which the lock can make a 503.
	rivalStatus int

	mu          sync.Mutex
	counts      map[site]int
	arrived     int
	dead, ended bool
	inFlight    sync.WaitGroup
}

// deliver makes one invocation, and waits out a lock that it leaves behind.
func (s *stage) deliver(hint sources.Hint, aim aim) *invocation {
	v := s.invoke(s.warm, hint, aim)
	if s.lockTaken.Swap(false) {
		if aim == nil && !isRetryable(v.status) {
			s.Errorf("%q left the lock held, though nothing went wrong", hint)
		}
		s.expireLock()
	}
	if v.putOff && s.outwaitsBrake && aim == nil {
		s.Clock.Advance(brakeRecovery)
		return s.invoke(s.warm, hint, nil)
	}
	return v
}

// invoke returns once none of the invocation's calls is still under way. With no
// warm process, it starts one.
func (s *stage) invoke(process *rig.Warm, hint sources.Hint, aim aim) *invocation {
	if process == nil {
		process = s.KeepWarm()
	}
	v := &invocation{stage: s, hint: hint, aim: aim, counts: map[site]int{}}
	if s.Outside != nil {
		defer s.Outside.Intercept(func(ctx context.Context, call rig.Call, perform func() bool) rig.Reply {
			return v.gate(ctx, siteOf(call, true), call.Body, perform)
		})()
	}
	outcome := process.Send(hint, v.intercept)
	v.mu.Lock()
	v.ended = true
	v.mu.Unlock()
	v.inFlight.Wait()
	v.status = outcome.Status
	v.putOff = slices.ContainsFunc(outcome.Problems, func(problem record.Problem) bool { return problem.Type == record.Contested })
	if v.dead {
		v.status = http.StatusBadGateway
		process.Kill()
	}
	return v
}

func (v *invocation) intercept(request *http.Request, call rig.Call, next rig.Next) (response *http.Response, err error) {
	at, safe := siteOf(call, false), v.stage.subject.Safe
	judged := safe != nil && at.isRepair()
	reply := v.gate(request.Context(), at, call.Body, func() bool {
		var before *unstructured.Unstructured
		if judged && call.Verb != "create" {
			trial.Alone(func() { before = v.stage.read(at) })
		}
		response, err = buffered(next()) //nolint:bodyclose // It is in memory.
		if err != nil || response.StatusCode >= http.StatusMultipleChoices {
			return false
		}
		if judged {
			trial.Alone(func() {
				if harm := safe(v.stage.public, call, before); harm != nil {
					v.stage.Errorf("the Matrix's Safe refuses %q: %v", call, harm)
				}
			})
		}
		return true
	})
	switch {
	case reply == rig.Answer:
		return response, err
	case reply != rig.Silence:
		return rig.Refusal(call, int(reply)), nil
	case request.Context().Err() != nil:
		return nil, request.Context().Err()
	}
	return nil, errSilence
}

func buffered(response *http.Response, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

// admit numbers a call and finds its fault. A process that is gone makes none.
func (v *invocation) admit(at site) (i injection, alive bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.dead || v.ended {
		return i, false
	}
	v.inFlight.Add(1)
	v.arrived++
	v.counts[at]++
	i.at, i.at.nth = at, v.counts[at]
	at.nth = v.struck.at.nth
	switch {
	case v.aim != nil && v.struck.fault == "":
		i.fault = v.aim(i.at, v.arrived)
		if i.fault != "" {
			v.struck = i
		}
	// A cloud's SDK tries again by itself, which would hide a single refusal.
	case at.outside && at == v.struck.at && v.struck.fault.status() != rig.Answer:
		i.fault = v.struck.fault
	}
	return i, true
}

func (v *invocation) gate(ctx context.Context, at site, body []byte, perform func() bool) rig.Reply {
	if ctx.Err() != nil {
		return rig.Silence
	}
	i, alive := v.admit(at)
	if !alive {
		return rig.Silence
	}
	defer v.inFlight.Done()
	return v.strike(ctx, i, func() bool {
		succeeded := perform()
		if succeeded && rig.IsWrite(at.call()) {
			v.stage.noteWrite(at, body)
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.calls = append(v.calls, observed{site: i.at, succeeded: succeeded})
		return succeeded
	})
}

func (v *invocation) strike(ctx context.Context, i injection, perform func() bool) rig.Reply {
	switch i.fault {
	case "":
		perform()
	case DiesBefore:
		v.die()
		return rig.Silence
	case DiesAfter:
		v.die()
		fallthrough
	case ReplyLost:
		perform()
		return rig.Silence
	case Hangs:
		select {
		case <-ctx.Done():
		case <-time.After(patience + v.stage.Timeout):
			v.stage.Errorf("%s would hang for ever: make each call with the context that the function was given", i.at)
		}
		return rig.Silence
	case Deleted, Recreated:
		v.race(i, perform)
	case Rival, Overtaken:
		// A failure ends its goroutine, and this one is the function's.
		trial.Alone(func() {
			if i.fault == Overtaken {
				v.stage.subject.Upset(v.stage.public)
			}
			rival := v.stage.invoke(nil, v.hint, nil)
			v.rivalStatus = rival.status
			v.rivalWrote = slices.ContainsFunc(rival.calls, func(call observed) bool {
				return call.succeeded && rig.IsWrite(call.call()) && !call.isRecord()
			})
		})
		perform()
	default:
		return i.fault.status()
	}
	return rig.Answer
}

func (v *invocation) race(i injection, perform func() bool) {
	change := func() { v.stage.change(i) }
	if !rig.IsWrite(i.at.call()) {
		perform()
		trial.Alone(change)
		return
	}
	trial.Alone(change)
	landed := perform()
	if landed && i.fault == Recreated {
		v.stage.Errorf("%s landed on a successor of the same name: pass the object as it was read, with its UID", i.at)
	}
}

func (v *invocation) die() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dead = true
}
