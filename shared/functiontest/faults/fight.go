package faults

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	// A fight has more rounds than the writes that it allows, so that a function
	// with no brake fails it.
	fightRounds    = 20
	fightDuration  = 30 * time.Second
	maxFightWrites = 15
	// repairWithin is how soon after a fight timers alone must make the write.
	repairWithin = 90 * time.Second
	// retryPause is the least time between wakes, as when a timer's ping is retried.
	retryPause = 3 * time.Second
)

// fight is one write of a delivery, undone or denied each time that it is made.
type fight struct {
	*stage
	injection
	kind kube.Kind
	ref  kube.Ref
	// model is the object before the delivery, or nil if there was none.
	model *unstructured.Unstructured

	mu sync.Mutex
	// sent counts the function's writes by object, denied ones too.
	sent map[string]int
	// tries counts those that the fight is about.
	tries int
}

// fight repeats an event to one process, which the fight would keep awake.
// fought is false if the function stopped writing before the engine had to stop it.
func (s *stage) fight(hint sources.Hint, i injection) (found []Finding, fought bool) {
	f := &fight{stage: s, injection: i, kind: s.kindOf(i.at), model: s.read(i.at), sent: map[string]int{}}
	f.ref = f.kind.Ref(i.at.namespace, i.at.name)
	problemType := record.Contested
	if i.fault == Denied {
		problemType = record.Refused
	}
	process := s.StartThrough(f.intercept)
	// Only the quiet source sends timers.
	hint.Quiet = true
	// The allowance may let the last round's write through, which leaves nothing to repair.
	for round := 0; round < fightRounds || (!fought && round < fightRounds+2); round++ {
		if round > 0 && round < fightRounds {
			s.Clock.Advance(fightDuration / fightRounds)
		}
		if round > 0 && i.fault == Undone {
			f.undo()
		}
		before := f.tries
		hint.ID = uuid.NewString()
		outcome := process.Send(hint)
		_, fought = outcome.Problems.Find(record.Problem{Type: problemType, Object: f.ref})
		if round == 0 && i.fault == Denied {
			found = f.judgeDenial(outcome)
		}
		if !fought && f.tries == before {
			break
		}
	}
	for object, count := range f.sent {
		if count > maxFightWrites {
			s.Errorf("the function kept up a fight, with %d writes to %s within %s where %d are allowed", count, object, fightDuration, maxFightWrites)
		}
	}
	if !fought {
		return found, false
	}
	s.RequireProblem(problemType, f.ref)
	return append(found, f.awaitRepair(problemType)...), true
}

func (f *fight) isAbout(at site) bool {
	return at.group == f.at.group && at.call().String() == f.at.call().String()
}

func (f *fight) intercept(_ *http.Request, call rig.Call, next rig.Next) (*http.Response, error) {
	at := siteOf(call, false)
	f.mu.Lock()
	if at.isRepair() {
		f.sent[nameOf(f.World, f.kindOf(at), at.namespace, at.name)]++
	}
	if f.isAbout(at) {
		f.tries++
	}
	tries := f.tries
	f.mu.Unlock()
	if f.fault == Denied && f.isAbout(at) {
		// A function that stores the cause then has something new to write each time.
		return rig.Denial(fmt.Sprintf("request %d is against policy", tries)), nil
	}
	return buffered(next())
}

func (f *fight) judgeDenial(outcome rig.Outcome) []Finding {
	require.Positive(f.stage, f.tries, "the write was made without faults, and not this time")
	f.RequireProblem(record.Refused, f.ref, "denied the request")
	require.NotEmpty(f.stage, f.Record().Timers, "no timer tries the denied write again")
	if isRetryable(outcome.Status) {
		return []Finding{{Problem: NotFinal, Object: f.at.call().String(), Got: outcome.Body}}
	}
	return nil
}

// undo puts the object back as it was before the first delivery.
func (f *fight) undo() {
	live := f.read(f.at)
	if f.at.verb == "patch" && live != nil && f.model != nil && f.overwrite(live) {
		return
	}
	if live != nil {
		f.Remove(f.kind, f.at.namespace, f.at.name)
	}
	// What the function creates may have replaced something. It is only deleted.
	if f.model != nil && f.at.verb != "create" {
		create(f.World, object{f.kind, f.model})
	}
}

// overwrite reports false if the object cannot become the model again.
func (f *fight) overwrite(live *unstructured.Unstructured) bool {
	client, asRival := f.Dynamic(f.kind, f.at.namespace), metav1.UpdateOptions{FieldManager: "rival"}
	wanted := f.model.DeepCopy()
	wanted.SetManagedFields(nil)
	wanted.SetUID(live.GetUID())
	wanted.SetResourceVersion(live.GetResourceVersion())
	updated, err := client.Update(f.Context(), wanted, asRival)
	if apierrors.IsInvalid(err) {
		return false
	}
	require.NoError(f.stage, err)
	wanted.SetResourceVersion(updated.GetResourceVersion())
	_, err = client.UpdateStatus(f.Context(), wanted, asRival)
	require.NoError(f.stage, kube.IgnoreNotFound(err)) // Not every kind has a status.
	return true
}

// awaitRepair ends the fight. It sends only the timers, each as late as it may
// come and to a new process.
func (f *fight) awaitRepair(problemType record.ProblemType) []Finding {
	limit := f.Clock.Now().Add(repairWithin)
	made := func() bool { return slices.ContainsFunc(f.writes, func(w write) bool { return f.isAbout(w.site) }) }
	for !made() {
		next := f.Record().Timers.Next()
		wait := max(retryPause, next.Sub(f.Clock.Now()))
		if next.IsZero() || f.Clock.Now().Add(wait).After(limit) {
			break
		}
		f.Clock.Advance(wait)
		f.send(rig.TimerPing())
	}
	if made() {
		problem, listed := f.Record().Problems.Find(record.Problem{Type: problemType, Object: f.ref})
		require.False(f.stage, listed, "the write was made, and the record still lists %v", problem)
		return nil
	}
	// As time passed, the write may have ceased to be needed.
	f.Clock.Advance(max(0, limit.Sub(f.Clock.Now())))
	f.send(rig.Ping())
	if made() {
		return []Finding{{Problem: LeftToSweep, Object: f.at.call().String(), Want: "made by a timer within " + repairWithin.String()}}
	}
	require.Empty(f.stage, f.Record().Problems, "the fight is over, and not even a sweep made the write")
	return nil
}
