package adapter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/shared/kube"
)

// The exit codes of `lull plan`, besides 0.
const (
	exitChanges = 1
	exitFailed  = 2
)

const outsideNote = "only Kubernetes writes through the manager's rest.Config are held back: " +
	"calls to anything else, such as a cloud or a database, were really made"

// sweep is `lull plan` or `lull sweep` for the program.
func (m *sleepingManager) sweep(ctx context.Context) error {
	settings := m.settings.Settings
	settings.Program = m.program
	fn, err := m.program.function(settings.Functions)
	if err != nil {
		return err
	}
	spec, err := fn.Configure(nil)
	if err != nil {
		return err
	}
	runtime, err := settings.Runtime(m.config, m.program.outside.log)
	if err != nil {
		return err
	}
	result, failed := engine.New(runtime, fn.Name, spec).Sweep(ctx, settings.Mode)
	m.program.outside.addTo(&result)
	if settings.Mode != kube.Apply {
		result.Notes = append(result.Notes, m.program.usage.advice(result.Timers)...)
		result.Notes = append(result.Notes, outsideNote)
	}
	done := report.Of([]engine.Result{result})
	// What was done is printed even if a part failed, and summed up only if none did.
	if err := cmp.Or(m.print(done), m.setup.lateRefusal(), failed); err != nil {
		return err
	}
	m.process.printLines(m.program.usage.summary() + "\n" + done.Summary())
	if m.settings.run == runPlan && len(done.Changes) > 0 {
		m.process.Exit(exitChanges)
	}
	return nil
}

func (m *sleepingManager) print(done report.Report) error {
	p := m.process
	if m.settings.output != "" {
		return sender.WriteData(p.Stdout, done, m.settings.output == "yaml")
	}
	file, isFile := p.Stdout.(*os.File)
	isTerminal := isFile && term.IsTerminal(int(file.Fd()))
	return done.WriteDiff(p.Stdout, isTerminal && p.Environment["NO_COLOR"] == "" && p.Environment["TERM"] != "dumb")
}

// printLines prints on stderr, which keeps stdout for results.
func (p Process) printLines(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(p.Stderr, redact.Line(line))
	}
}
