package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

const recordPoll = 200 * time.Millisecond

// follower reports what an operator does by reading its record. The replies to
// events would miss some of that, since an operator also works between them.
type follower struct {
	runner *Runner
	name   string

	mu sync.Mutex
	// last is nil until the first read. What that read finds is from an earlier run, and is not reported.
	last *record.Stored
}

// follow reports until done is closed.
func (f *follower) follow(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(recordPoll):
			f.catchUp()
		}
	}
}

// catchUp reports what is new in the record. Only an operator has a follower, so it does nothing on nil.
func (f *follower) catchUp() {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), standInTimeout)
	defer cancel()
	now, err := record.ReadWhole(ctx, f.runner.cluster, f.runner.Install.Namespace, f.name)
	if err != nil {
		return // The next call sees all that this one would have.
	}
	if f.last != nil {
		for _, line := range news(f.last.Record, now.Record) {
			f.runner.Report(f.name, redact.Line(line))
		}
	}
	f.last = &now
}

// news is what has happened between two states of an operator's record.
func news(before, after record.Record) (lines []string) {
	was, is := operatorOf(before), operatorOf(after)
	ran, runs := isRunning(before), isRunning(after)
	if runs && !ran {
		lines = append(lines, "started the operator")
	}
	// Two wakes within a second can leave equal entries.
	known := map[string]int{}
	for _, entry := range before.History {
		known[fmt.Sprint(entry)]++
	}
	for _, entry := range after.History {
		key := fmt.Sprint(entry)
		if known[key]--; known[key] < 0 {
			lines = append(lines, linesOf(entry)...)
		}
	}
	for _, failing := range after.Failing() {
		if !slices.ContainsFunc(before.Failing(), func(old record.FailingKey) bool { return old.Key == failing.Key }) && failing.Key != record.Process {
			lines = append(lines, fmt.Sprintf("fails on %s: %s", failing.Key, failing.Cause))
		}
	}
	if is.Crashes > was.Crashes {
		lines = append(lines, "saw the operator crash: "+is.LastCrash.Cause)
	}
	if is.Held != was.Held && is.Held != "" {
		lines = append(lines, "does not run the operator: "+is.Held)
	}
	if is.StaysAwake != was.StaysAwake && is.StaysAwake != "" {
		lines = append(lines, "stays awake: "+is.StaysAwake)
	}
	if ran && !runs {
		lines = append(lines, "stopped the operator")
	}
	return lines
}

func operatorOf(r record.Record) record.Operator {
	if r.Operator == nil {
		return record.Operator{}
	}
	return *r.Operator
}

func isRunning(r record.Record) bool { return r.Timers.Of(record.Awake).Key != "" }

func linesOf(entry record.Entry) (lines []string) {
	for _, object := range entry.Objects {
		ref := kube.Ref{APIVersion: entry.APIVersion, Kind: entry.Kind, Name: object}
		if namespace, name, found := strings.Cut(object, "/"); found {
			ref.Namespace, ref.Name = namespace, name
		}
		line := report.Line(kube.Change{Verb: entry.Verb, Object: ref, Subresource: entry.Subresource, Reason: entry.Reason})
		lines = append(lines, strings.TrimRight(line, ": "))
	}
	if entry.More > 0 {
		lines = append(lines, fmt.Sprintf("made %d more writes", entry.More))
	}
	return lines
}
