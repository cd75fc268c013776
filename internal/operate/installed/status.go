package installed

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Status is what `lull status` prints. Scripts read its JSON, which may only gain fields.
type Status struct {
	Functions []FunctionStatus `json:"functions"`
	// Overflowed counts the dead letters that found the store full.
	Overflowed int `json:"deadLettersOverflowed"`
	// Remarks are about the installation as a whole.
	Remarks
}

// Remarks are what calls for attention, one line each.
type Remarks struct {
	// Faults make the exit code 1.
	Faults []string `json:"faults,omitempty"`
	// Notes are the rest, such as a pause, or a check that could not be made.
	Notes []string `json:"notes,omitempty"`
}

// FunctionStatus is what one function is and last did.
type FunctionStatus struct {
	Name        string `json:"name"`
	Installed   bool   `json:"installed"`
	Mode        string `json:"mode"`
	Source      string `json:"source"`
	PausedSince string `json:"pausedSince,omitempty"`
	// State is awake, asleep, or unknown where neither Knative nor `lull up` runs it.
	State string `json:"state"`
	// StuckRevision is a newer Revision that is not ready.
	StuckRevision string    `json:"stuckRevision,omitempty"`
	LastSweep     time.Time `json:"lastSweep,omitzero"`
	Overdue       bool      `json:"overdue"`
	FailingKeys   []string  `json:"failingKeys,omitempty"`
	// Failures say why those keys fail.
	Failures []record.FailingKey `json:"failures,omitempty"`
	// WaitsFor is what keeps the declared revision from its first sweep.
	WaitsFor     string             `json:"waitsFor,omitempty"`
	LastChange   *record.LastChange `json:"lastChange,omitempty"`
	SweepRepairs *record.Missed     `json:"sweepRepairs,omitempty"`
	DeadLetters  int                `json:"deadLetters"`
	NextTimer    *record.Timer      `json:"nextTimer,omitempty"`
	TimerOverdue bool               `json:"timerOverdue"`
	// Problems are the writes that are refused or contested.
	Problems record.Problems `json:"problems,omitempty"`
	// Findings are what the function itself finds wrong and cannot repair.
	Findings []string `json:"findings,omitempty"`
	// Operator is set only for an operator.
	Operator *OperatorStatus `json:"operator,omitempty"`
	// Late is the timer that TimerOverdue is about.
	Late record.Timer `json:"-"`
	// lettersFor are the events of the dead letters. If the function cannot start, nothing else names them.
	lettersFor []string
	Remarks
}

// Healthy is true if there is no fault.
func (s Status) Healthy() bool {
	return len(s.Faults) == 0 && !slices.ContainsFunc(s.Functions, func(fn FunctionStatus) bool { return len(fn.Faults) > 0 })
}

func (r *Remarks) fault(format string, args ...any) {
	r.Faults = append(r.Faults, redact.Text(fmt.Sprintf(format, args...)))
}

func (r *Remarks) note(format string, args ...any) {
	r.Notes = append(r.Notes, redact.Text(fmt.Sprintf(format, args...)))
}

// unchecked reports a check that failed with err, if it did. That is a note if the user may not look, and otherwise a fault.
func (r *Remarks) unchecked(what string, err error) {
	switch {
	case apierrors.IsForbidden(err):
		r.note("could not check %s: %v", what, err)
	case err != nil:
		r.fault("could not check %s: %v", what, err)
	}
}

// Status is [Installation.OwnStatus], with the faults of the declarations and of the path from a change to a function.
func (in *Installation) Status(ctx context.Context) (Status, error) {
	status, err := in.OwnStatus(ctx)
	if err != nil {
		return Status{}, err
	}
	unserved, err := in.Unserved(ctx)
	status.unchecked("the declarations", err)
	for _, each := range unserved {
		if index := slices.Index(in.Names(), each.Function); index >= 0 {
			status.Functions[index].fault("%s: apply its manifests again", each.Cause)
		} else {
			status.fault("%s: %s", each.Function, each.Cause)
		}
	}
	in.remarkOnPath(ctx, &status)
	return status, nil
}

// OwnStatus is what the functions' own records, Services and dead letters show.
func (in *Installation) OwnStatus(ctx context.Context) (Status, error) {
	letters, err := in.DeadLetters().Read(ctx)
	if err != nil {
		return Status{}, err
	}
	rows, err := bulk.Map(ctx, in.Functions, func(fn Member) (FunctionStatus, error) { return in.statusOf(ctx, fn, letters.Letters) })
	if err != nil {
		return Status{}, err
	}
	status := Status{Functions: rows, Overflowed: letters.Overflowed}
	isStray := func(letter deadletter.Letter) bool { return in.Find(letter.Function) == nil }
	if in.Whole && slices.ContainsFunc(letters.Letters, isStray) {
		status.fault("there are dead letters for none of these functions: %s", in.Suggest("replay", "--list"))
	}
	if status.Overflowed > 0 {
		status.fault("%d failures found the dead-letter store full: %s sweeps to make up for them", status.Overflowed, in.Suggest("replay"))
	}
	return status, nil
}

func (in *Installation) statusOf(ctx context.Context, fn Member, letters []deadletter.Letter) (FunctionStatus, error) {
	now, rec := in.Clock.Now(), fn.Record
	row := FunctionStatus{
		Name: fn.Name, Installed: fn.Exists(), Mode: fn.Live.Mode, Source: fn.source(), PausedSince: rec.Paused,
		LastSweep: rec.LastSweep, LastChange: rec.LastChange, SweepRepairs: rec.Missed,
		TimerOverdue: fn.timerOverdue(now), Failures: fn.Failing(), WaitsFor: fn.WaitsFor(),
		Problems: slices.DeleteFunc(slices.Clone(rec.Problems), func(problem record.Problem) bool { return problem.Type == record.Failed }),
	}
	var err error
	row.Overdue, err = in.sweepOverdue(ctx, fn)
	if err != nil {
		return row, err
	}
	row.State, row.StuckRevision, err = in.stateOf(ctx, fn)
	if err != nil {
		return row, err
	}
	if timers := rec.Timers.Where(func(timer record.Timer) bool { return timer.Key != record.Awake }); len(timers) > 0 {
		row.NextTimer = &timers[0]
	}
	if row.TimerOverdue {
		row.Late = rec.Timers[0]
	}
	row.Operator, err = in.operatorStatus(ctx, fn)
	row.unchecked("its Deployment", err)
	for _, failure := range row.Failures {
		row.FailingKeys = append(row.FailingKeys, failure.Key)
	}
	for _, letter := range letters {
		if letter.Function == fn.Name {
			row.DeadLetters++
			row.lettersFor = append(row.lettersFor, letter.Hint().String())
		}
	}
	row.Findings, err = in.findingsOf(ctx, fn)
	in.remarkOn(&row, fn)
	row.unchecked("what it looks after", err)
	return row, nil
}

// sweepOverdue counts from the last sweep or, if there has been none, from when the function was installed.
func (in *Installation) sweepOverdue(ctx context.Context, fn Member) (bool, error) {
	since := fn.Record.LastSweep
	switch {
	case !since.IsZero():
	case fn.Record.Lease != nil:
		since = fn.Record.Lease.CreationTimestamp.Time
	case fn.Service != nil:
		since = fn.Service.CreationTimestamp.Time
	default:
		account, err := optional(ctx, in.Connection, ServiceAccounts, record.Name(fn.Name))
		if account == nil || !fn.Exists() {
			return true, err
		}
		since = account.CreationTimestamp.Time
	}
	return in.Clock.Now().Sub(since) > record.OverdueAfter(fn.Live.SweepEvery), nil
}

// timerOverdue allows a sweep period more with stock sources, since a timer then waits for the next sweep.
func (f Member) timerOverdue(now time.Time) bool {
	// An operator that is running keeps its own timers.
	if f.ranWithin(now, record.TimerGrace) {
		return false
	}
	if f.source() != config.QuietSource {
		now = now.Add(-f.Live.SweepEvery)
	}
	return f.Record.Timers.Overdue(now)
}

func (in *Installation) findingsOf(ctx context.Context, fn Member) ([]string, error) {
	if fn.Live.Spec.Faults == nil || !fn.Exists() || fn.Live.Err() != nil {
		return nil, nil
	}
	var findings []string
	err := failure.Recover(func() (err error) {
		findings, err = fn.Live.Spec.Faults(ctx, &function.Pass{Kube: in.Reader(), Log: in.Log, Clock: in.Clock})
		return err
	})
	for i, finding := range findings {
		findings[i] = redact.Text(finding)
	}
	return findings, err
}

func (in *Installation) stateOf(ctx context.Context, fn Member) (state, stuck string, err error) {
	if fn.ActedOut() {
		state, err = in.stateUnderUp(ctx, fn)
		return state, "", err
	}
	svc := fn.Service
	if svc == nil {
		return "unknown", "", nil
	}
	if svc.Status.LatestCreatedRevisionName != svc.Status.LatestReadyRevisionName {
		stuck = svc.Status.LatestCreatedRevisionName
	}
	if svc.Status.LatestReadyRevisionName == "" {
		return "unknown", stuck, nil
	}
	revision, err := knative.Revisions.Get(ctx, in.Reader(), svc.Namespace, svc.Status.LatestReadyRevisionName)
	switch {
	case revision == nil:
		return "unknown", stuck, unlessHidden(err)
	case revision.Status.ActualReplicas > 0:
		return "awake", stuck, nil
	}
	return "asleep", stuck, nil
}

// stateUnderUp goes by the Pod that `lull up` makes for each process. An operator's is in its own namespace.
func (in *Installation) stateUnderUp(ctx context.Context, fn Member) (string, error) {
	query := kube.Query{Namespace: in.Namespace, Labels: ownership.StandInLabel + "=" + fn.Name}
	if fn.Declaration != nil && fn.Declaration.Operator != nil {
		query.Namespace = ""
	}
	pods, err := kube.Pods.Metadata().List(ctx, in.Reader(), query)
	switch {
	case err != nil:
		return "unknown", unlessHidden(err)
	case len(pods) > 0:
		return "awake", nil
	}
	return "asleep", nil
}
