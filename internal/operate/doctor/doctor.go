// Package doctor finds what keeps functions from working, or from sleeping,
// and says how to fix each thing.
package doctor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/operate/installed"
)

// Level is how much a finding matters.
type Level string

// A Problem keeps a function from working. A Warning is a cost or a risk.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is the result of one check. All but OK have a Fix.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Findings are in the order of the checks.
type Findings []Finding

// examination gathers the findings of one check.
type examination struct {
	*installed.Site
	check    string
	findings Findings
}

func (e *examination) find(level Level, fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{Level: level, Check: e.check, Message: redact.Text(fmt.Sprintf(format, args...)), Fix: fix})
}

// reapply is the fix for anything that the manifests would put back.
const reapply = "apply the manifests again: lull manifests -f lull.yaml | kubectl apply -f -"

// Examine runs every check. One that cannot be made is a Warning, never a pass.
func Examine(ctx context.Context, site *installed.Site) (findings Findings) {
	for _, check := range []struct {
		name, passed string
		run          func(*examination, context.Context) error
	}{
		{"knative", "Serving and Eventing are installed and running", (*examination).knativeItself},
		{"objects", "every Service, source and Trigger is ready", (*examination).knativeObjects},
		{"crds", "every kind that the functions need is served", (*examination).kinds},
		{"permissions", "every account has what it needs", (*examination).permissions},
		{"settings", "every setting is valid", (*examination).settings},
		{"sweeps", "no sweep is overdue, and nothing is paused or dead-lettered", (*examination).sweeps},
		{"sleep", "every function gets time to sleep", (*examination).sleep},
		{"upstream", "no upstream controller was found", (*examination).upstream},
	} {
		e := &examination{Site: site, check: check.name}
		if err := check.run(e, ctx); err != nil {
			e.find(Warning, "run lull doctor as someone who may read that", "could not check: %v", err)
		}
		if len(e.findings) == 0 {
			e.find(OK, "", "%s", check.passed)
		}
		findings = append(findings, e.findings...)
	}
	return findings
}

// Healthy is true if there is no Problem.
func (f Findings) Healthy() bool {
	return !slices.ContainsFunc(f, func(finding Finding) bool { return finding.Level == Problem })
}

// Write prints each finding, with its fix beneath.
func (f Findings) Write(w io.Writer) error {
	var out strings.Builder
	for _, finding := range f {
		fmt.Fprintf(&out, "%-8s %-12s %s\n", finding.Level, finding.Check, redact.Line(finding.Message))
		if finding.Fix != "" {
			fmt.Fprintf(&out, "%-21s fix: %s\n", "", redact.Line(finding.Fix))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
