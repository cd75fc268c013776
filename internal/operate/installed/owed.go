package installed

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"knative.dev/pkg/apis"

	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// shownKeys is how many failing keys are put into words. One cause often fails many.
const shownKeys = 5

// Failing lists the keys whose last pass failed.
func (d Deployed) Failing() []record.FailingKey {
	failing := d.Record.Failing()
	if cursor := d.Record.Cursor; cursor != nil {
		for _, key := range cursor.Failed {
			failing = append(failing, record.FailingKey{Key: key, Failure: record.Failure{Cause: "it failed in the last sweep"}})
		}
	}
	return failing
}

// WaitsFor says what keeps the declared revision from its first sweep, or gives "".
func (d Deployed) WaitsFor() string {
	if d.Declaration == nil || d.Declaration.Revision == "" || d.Declaration.Revision == d.Record.SweptBy {
		return ""
	}
	if svc := d.Service; svc != nil && (svc.Status.ObservedGeneration < svc.Generation || !svc.Status.GetCondition(apis.ConditionReady).IsTrue()) {
		return "Knative to roll out its Service"
	}
	switch {
	case d.GetsTimers():
		return "the quiet source's ping to reach it"
	case d.Service != nil && d.Variables()[service.RevisionVariable] == "":
		// Neither its process nor a stock source knows the revision, so no sweep would ever record it.
		return ""
	}
	return "its next scheduled sweep"
}

// IsAboutToSweep is true if Knative and the quiet source should bring the declared
// revision its first sweep within seconds. A longer wait is then a fault.
func (d Deployed) IsAboutToSweep() bool {
	return d.Service != nil && d.GetsTimers() && d.WaitsFor() != ""
}

// DescribeFailing gives a line for each of the first few keys, and one for the rest.
func DescribeFailing(now time.Time, failing []record.FailingKey) []string {
	var lines []string
	for _, each := range failing[:min(len(failing), shownKeys)] {
		line := NameOfKey(each.Key) + " fails"
		if !each.Since.IsZero() {
			line += ", since " + Ago(now, each.Since)
		}
		if each.NextTry.After(now) {
			line += ", and is due again in " + duration.HumanDuration(each.NextTry.Sub(now))
		}
		lines = append(lines, line+": "+each.Cause)
	}
	if len(failing) > shownKeys {
		lines = append(lines, fmt.Sprintf("%d more keys fail, which -o json lists", len(failing)-shownKeys))
	}
	return lines
}

// NameOfKey describes a key for a message. lull's own keys are described by what they stand for.
func NameOfKey(key string) string {
	switch key {
	case function.AllKeys, record.RestOfSweep:
		return "the sweep"
	case record.Process:
		return "its process"
	case record.Awake:
		return "its restart"
	case record.DeadLetters:
		return "the review of its dead letters"
	}
	return "the key " + key
}

func someKeys(keys []string) string { return strings.Join(keys[:min(shownKeys, len(keys))], ", ") }
