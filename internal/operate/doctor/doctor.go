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
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/install/config"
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

// Rendering is how the user says that the manifests were rendered. Any part may be empty.
type Rendering struct {
	Path string
	config.Overrides
}

// subject is what the checks share.
type subject struct {
	*installed.Installation
	given Rendering
	path  path
}

// examination gathers the findings of one check.
type examination struct {
	*subject
	check    string
	findings Findings
}

func (e *examination) find(level Level, fix, format string, args ...any) {
	finding := Finding{Level: level, Check: e.check, Message: redact.Text(fmt.Sprintf(format, args...)), Fix: fix}
	// A shared object is checked once for each function, and is reported only once.
	if !slices.Contains(e.findings, finding) {
		e.findings = append(e.findings, finding)
	}
}

// shownItems is how much of a list a finding spells out.
const shownItems = 12

func firstFew(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// withFile is a command that reads the file as doctor was told to.
func (s *subject) withFile(command string) []string {
	args := []string{command, "-f", config.FileName}
	if s.given.Path != "" && s.given.Path != "-" {
		args[2] = s.given.Path
	}
	// Without these flags, the suggested command would put the file's own values back.
	for _, flag := range [][]string{{"--image", s.given.Image}, {"--source", s.given.Source}, {"--mode", s.given.Mode}} {
		if flag[1] != "" {
			args = append(args, flag...)
		}
	}
	return args
}

// reapply is the fix for anything that the manifests would put back.
func (s *subject) reapply() string { return "apply the manifests again: " + s.renderInto("apply") }

// renderInto spells a command that gives the manifests to one of kubectl's verbs.
func (s *subject) renderInto(verb string) string {
	render := s.withFile("manifests")
	if s.File != nil && s.File.UsesDefaultImage() {
		render = append(render, "--image", "IMAGE")
	}
	if s.Namespace != config.DefaultNamespace {
		render = append(render, "-n", s.Namespace)
	}
	return s.CommandName + " " + strings.Join(installed.ShellWords(render), " ") + " | " + s.Kubectl(verb, "-f", "-")
}

// phase says whether a check is made before the wait for the path, or after it.
type phase int

const (
	// atOnce is for a check whose result would be the same after the wait.
	atOnce phase = iota
	onceSettled
)

type check struct {
	name   string
	phase  phase
	passed string
	run    func(*examination, context.Context) error
}

func (s *subject) checks() []check {
	checks := []check{{"knative", onceSettled, "Serving and Eventing are installed and running", (*examination).knativeItself}}
	if len(s.Functions) == 0 {
		return append(checks, check{"functions", atOnce, "", (*examination).nothingInstalled})
	}
	if !s.isActedOut() {
		checks = append(checks, check{"features", atOnce, "Knative's feature flags allow what is asked of it", (*examination).features})
		const passed = "every source, Broker, Trigger and Service is ready, as are the pods that carry events between them"
		checks = append(checks, check{"objects", onceSettled, passed, (*examination).knativeObjects})
	}
	checks = append(checks, []check{
		{"namespace", atOnce, "nothing refers to another namespace for lull's own objects", (*examination).namespace},
		{"installs", atOnce, "no function applies from two namespaces", (*examination).twins},
		{"crds", atOnce, "every kind that the functions need is served", (*examination).kinds},
		{"permissions", atOnce, "every account has what it needs", (*examination).permissions},
		{"declarations", atOnce, "every declaration can be read and served", (*examination).declarations},
		{"settings", atOnce, "every setting is valid", (*examination).settings},
	}...)
	if s.File != nil {
		checks = append(checks, check{"file", atOnce, "the file is applied, and nothing is missing or left over", (*examination).drift})
	}
	return append(checks, []check{
		{"sweeps", onceSettled, "no sweep or timer is overdue, and nothing fails or is refused, paused or dead-lettered", (*examination).sweeps},
		{"sleep", onceSettled, "no setting keeps a function awake; " + s.CommandName + " forecast says whether events would", (*examination).sleep},
		{"upstream", atOnce, "no upstream controller was found", (*examination).upstream},
	}...)
}

// Examine runs every check. One that cannot be made is a Warning, never a pass.
// It waits for what is only not ready yet, unless it has found a Problem.
func Examine(ctx context.Context, in *installed.Installation, given Rendering, patience Patience) Findings {
	shared := &subject{Installation: in, given: given}
	checks := shared.checks()
	findings := make([]Findings, len(checks))
	run := func(phase phase) Findings {
		for i, check := range checks {
			if check.phase == phase {
				findings[i] = shared.examine(ctx, check)
			}
		}
		return slices.Concat(findings...)
	}
	shared.awaitPath(ctx, patience, !run(atOnce).Healthy())
	return run(onceSettled)
}

func (s *subject) examine(ctx context.Context, check check) Findings {
	e := &examination{subject: s, check: check.name}
	if err := check.run(e, ctx); err != nil {
		e.find(Warning, "run "+s.CommandName+" doctor as someone who may read that", "could not check: %v", err)
	}
	if len(e.findings) == 0 {
		e.find(OK, "", "%s", check.passed)
	}
	return e.findings
}

// Healthy is true if there is no Problem.
func (f Findings) Healthy() bool {
	return !slices.ContainsFunc(f, func(finding Finding) bool { return finding.Level == Problem })
}

// Write prints each finding, with its fix beneath.
func (f Findings) Write(screen terminal.Screen) error {
	styles := map[Level]terminal.Style{Warning: terminal.Yellow, Problem: terminal.Red}
	var out strings.Builder
	for _, finding := range f {
		out.WriteString(screen.Text(styles[finding.Level], fmt.Sprintf("%-8s %-12s  %s", finding.Level, finding.Check, redact.Line(finding.Message))))
		if finding.Fix != "" {
			out.WriteString(screen.Text(terminal.Plain, fmt.Sprintf("%-21s  fix: %s", "", redact.Line(finding.Fix))))
		}
	}
	_, err := io.WriteString(screen.Out, out.String())
	return err
}
