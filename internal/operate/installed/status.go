package installed

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/record"
)

// Status is what `lull status` prints.
type Status struct {
	Functions []FunctionStatus `json:"functions"`
	// Overflowed counts the dead letters that found the store full.
	Overflowed int `json:"deadLettersOverflowed"`
}

// FunctionStatus is what one function is and last did.
type FunctionStatus struct {
	Name        string `json:"name"`
	Installed   bool   `json:"installed"`
	Mode        string `json:"mode"`
	PausedSince string `json:"pausedSince,omitempty"`
	// State is awake, asleep, or unknown where there is no Knative Service.
	State string `json:"state"`
	// StuckRevision is a newer Revision that is not ready.
	StuckRevision string             `json:"stuckRevision,omitempty"`
	LastSweep     time.Time          `json:"lastSweep,omitzero"`
	Overdue       bool               `json:"overdue"`
	FailingKeys   []string           `json:"failingKeys,omitempty"`
	LastChange    *record.LastChange `json:"lastChange,omitempty"`
	SweepRepairs  *record.Missed     `json:"sweepRepairs,omitempty"`
	DeadLetters   int                `json:"deadLetters"`
}

// Overdue reports whether a sweep should have completed by now. A function
// that has never swept is timed from its installation.
func (f Function) Overdue(now time.Time) bool {
	if f.Record.Lease == nil {
		return true
	}
	since := f.Record.LastSweep
	if since.IsZero() {
		since = f.Record.Lease.CreationTimestamp.Time
	}
	return now.Sub(since) > record.OverdueAfter(f.SweepEvery)
}

// Status reads the rest of what there is to say.
func (s *Site) Status(ctx context.Context) (Status, error) {
	letters, err := s.DeadLetters().Read(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Overflowed: letters.Overflowed}
	for _, fn := range s.Functions {
		row := FunctionStatus{
			Name: fn.Name, Installed: fn.Record.Lease != nil, Mode: fn.Mode, PausedSince: fn.Record.Paused,
			LastSweep: fn.Record.LastSweep, Overdue: fn.Overdue(s.Clock.Now()), LastChange: fn.Record.LastChange, SweepRepairs: fn.Record.Missed,
		}
		if row.State, row.StuckRevision, err = s.stateOf(ctx, fn.Service); err != nil {
			return Status{}, err
		}
		if fn.Record.Cursor != nil {
			row.FailingKeys = fn.Record.Cursor.Failed
		}
		for _, letter := range letters.Letters {
			if letter.Function == fn.Name {
				row.DeadLetters++
			}
		}
		status.Functions = append(status.Functions, row)
	}
	return status, nil
}

func (s *Site) stateOf(ctx context.Context, svc *knative.Service) (state, stuck string, err error) {
	if svc == nil {
		return "unknown", "", nil
	}
	if svc.Status.LatestCreatedRevisionName != svc.Status.LatestReadyRevisionName {
		stuck = svc.Status.LatestCreatedRevisionName
	}
	if svc.Status.LatestReadyRevisionName == "" {
		return "unknown", stuck, nil
	}
	switch revision, err := optional(ctx, s, knative.Revisions, svc.Status.LatestReadyRevisionName); {
	case revision == nil:
		return "unknown", stuck, err
	case revision.Status.ActualReplicas > 0:
		return "awake", stuck, nil
	}
	return "asleep", stuck, nil
}

// Ago is an age as kubectl prints it, or "never".
func Ago(now, then time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return duration.HumanDuration(max(now.Sub(then), 0)) + " ago"
}

// Write prints a table, and then whatever calls for attention.
func (s Status) Write(w io.Writer, now time.Time) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FUNCTION\tMODE\tSTATE\tLAST SWEEP\tSWEEP REPAIRS\tDEAD LETTERS\tLAST CHANGE")
	var remarks []string
	for _, f := range s.Functions {
		mode, repairs := f.Mode, 0
		if f.PausedSince != "" {
			mode += ", paused"
		}
		if f.SweepRepairs != nil {
			repairs = f.SweepRepairs.Count
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", f.Name, redact.Line(mode), f.State, Ago(now, f.LastSweep), repairs, f.DeadLetters, redact.Line(f.lastChange(now)))
		remarks = append(remarks, f.remarks(now)...)
	}
	if s.Overflowed > 0 {
		remarks = append(remarks, fmt.Sprintf("%d failures found the dead-letter store full: lull replay sweeps to make up for them", s.Overflowed))
	}
	if len(remarks) > 0 {
		fmt.Fprintln(table)
	}
	for _, remark := range remarks {
		fmt.Fprintln(table, redact.Line(remark))
	}
	return table.Flush()
}

func (f FunctionStatus) lastChange(now time.Time) string {
	change := f.LastChange
	if change == nil {
		return "none"
	}
	text := Ago(now, change.Time) + ": "
	if change.Held {
		text += "would "
	}
	if text += change.First; change.Count > 1 {
		text += fmt.Sprintf(" and %d more", change.Count-1)
	}
	return text
}

func (f FunctionStatus) remarks(now time.Time) (remarks []string) {
	add := func(holds bool, format string, args ...any) {
		if holds {
			remarks = append(remarks, f.Name+": "+fmt.Sprintf(format, args...))
		}
	}
	add(!f.Installed, "it has no Lease: apply its manifests")
	add(f.Installed && f.Overdue, "a sweep is overdue: run lull doctor")
	add(f.PausedSince != "", "paused since %s: lull resume %s", f.PausedSince, f.Name)
	add(f.StuckRevision != "", "the Revision %s is not ready, so its changes are not in force", f.StuckRevision)
	add(len(f.FailingKeys) > 0, "the sweep fails on %s", strings.Join(f.FailingKeys[:min(5, len(f.FailingKeys))], ", "))
	add(f.DeadLetters > 0, "it has dead letters: lull replay --list --function %s", f.Name)
	if f.SweepRepairs != nil {
		add(now.Sub(f.SweepRepairs.Time) < 24*time.Hour, "a sweep made a repair %s that no event had: if that recurs, its source may be deaf", Ago(now, f.SweepRepairs.Time))
	}
	return remarks
}
