package installed

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/record"
)

// Ago is an age as kubectl prints it, or "never".
func Ago(now, then time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return duration.HumanDuration(max(now.Sub(then), 0)) + " ago"
}

// DescribeProblem gives a refused or contested write with its object and cause.
func DescribeProblem(now time.Time, problem record.Problem) string {
	fate := "refused"
	if problem.Type == record.Contested {
		fate = "contested"
	}
	return fmt.Sprintf("%s %s is %s, since %s: %s", problem.Verb, problem.Object, fate, Ago(now, problem.Since), problem.Cause)
}

// remarkOn puts into words what the row's fields show.
func (in *Installation) remarkOn(row *FunctionStatus, fn Member) {
	now := in.Clock.Now()
	switch {
	case !row.Installed:
		row.fault("it has no Lease: apply its manifests")
	case row.Overdue:
		row.fault("a sweep is overdue: run %s", in.Suggest("doctor"))
	}
	if row.TimerOverdue {
		row.fault("the timer for %s is overdue: run %s", strings.TrimPrefix(NameOfKey(row.Late.Key), "the key "), in.Suggest("doctor"))
	}
	if err := fn.Live.Err(); err != nil && fn.Service != nil {
		row.fault("its Service cannot run: %v", err)
	}
	if row.WaitsFor != "" {
		remark := row.note
		if fn.IsAboutToSweep() {
			remark = row.fault
		}
		remark("its new revision has not swept yet, and waits for %s", row.WaitsFor)
	}
	for _, line := range DescribeFailing(now, row.Failures) {
		row.fault("%s", line)
	}
	if row.DeadLetters > 0 {
		row.fault("it has dead letters, for %s: %s", someKeys(row.lettersFor), in.Suggest("replay", "--list", "--function", row.Name))
	}
	for _, problem := range row.Problems {
		row.fault("%s", DescribeProblem(now, problem))
	}
	if len(fn.Record.Problems) >= record.MaxProblems {
		row.note("no more than %d refused or contested writes and final errors are listed", record.MaxProblems)
	}
	row.Faults = append(row.Faults, row.Findings...)

	if row.PausedSince != "" {
		row.note("paused since %s: %s", row.PausedSince, in.Suggest("resume", row.Name))
	}
	in.remarkOnOperator(row)
	if fn.Live.External && fn.Declaration != nil && fn.Declaration.ReportsFaults {
		row.note("its own checks were not run, since its code is in another program")
	}
	if row.StuckRevision != "" {
		row.note("the Revision %s is not ready, so its changes are not in force", row.StuckRevision)
	}
	if row.SweepRepairs != nil && now.Sub(row.SweepRepairs.Time) < 24*time.Hour {
		row.note("a sweep made a repair %s that no event had: if that recurs, its source may be missing changes", Ago(now, row.SweepRepairs.Time))
	}
}

// Write prints a table, and then whatever calls for attention.
func (s Status) Write(screen terminal.Screen, now time.Time) error {
	table := terminal.Table{Columns: []terminal.Column{
		{Name: "FUNCTION"}, {Name: "MODE"}, {Name: "STATE"}, {Name: "LAST SWEEP"},
		// Either count has a remark when it matters.
		{Name: "SWEEP REPAIRS", Spare: true}, {Name: "DEAD LETTERS", Spare: true},
		{Name: "NEXT TIMER"}, {Name: "LAST CHANGE"},
	}}
	var remarks []string
	for _, f := range s.Functions {
		mode, state, repairs, style := f.Mode, f.State, 0, terminal.Plain
		if f.Operator != nil {
			state = f.Operator.State
		}
		if f.PausedSince != "" {
			mode, style = mode+", paused", terminal.Yellow
		}
		if len(f.Faults) > 0 {
			style = terminal.Red
		}
		if f.SweepRepairs != nil {
			repairs = f.SweepRepairs.Count
		}
		table.Add(style, f.Name, redact.Line(mode), state, Ago(now, f.LastSweep), strconv.Itoa(repairs), strconv.Itoa(f.DeadLetters),
			f.nextTimer(now), redact.Line(f.lastChange(now)))
		remarks = append(remarks, f.lines(screen, f.Name+": ")...)
	}
	if err := screen.Table(table); err != nil {
		return err
	}
	if remarks = append(remarks, s.lines(screen, "")...); len(remarks) == 0 {
		return nil
	}
	_, err := fmt.Fprint(screen.Out, "\n", strings.Join(remarks, ""))
	return err
}

func (r Remarks) lines(screen terminal.Screen, prefix string) (lines []string) {
	for _, fault := range r.Faults {
		lines = append(lines, screen.Text(terminal.Red, redact.Line(prefix+fault)))
	}
	for _, note := range r.Notes {
		lines = append(lines, screen.Text(terminal.Plain, redact.Line(prefix+note)))
	}
	return lines
}

func (f FunctionStatus) nextTimer(now time.Time) string {
	if f.NextTimer == nil {
		return "none"
	}
	text := "in " + duration.HumanDuration(f.NextTimer.At.Sub(now))
	if !f.NextTimer.At.After(now) {
		text = "due " + Ago(now, f.NextTimer.At)
	}
	if f.Source == config.StockSource {
		text += ", waits for a sweep"
	}
	return text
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
	text += change.First
	if change.Count > 1 {
		text += fmt.Sprintf(" and %d more", change.Count-1)
	}
	return text
}
