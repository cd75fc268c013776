package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/runtime/report"
)

// The defaults of an [Operator].
const (
	DefaultTimeout = time.Minute
	DefaultSettle  = 2 * time.Second
)

// Operator is one to preview, unmodified.
type Operator struct {
	// Name stands beside its changes.
	Name string
	// Command and Env are a program on this machine. With a Release, it takes the place of the image's.
	Command []string
	Env     map[string]string
	// Args follow those of the Command and the Release.
	Args []string
	// Release is applied to the copy, and gives the operator its pod. Image replaces that pod's.
	Release *release.Release
	Image   string
	Limits
}

// Limits bound what an operator may do, and for how long.
type Limits struct {
	AllowNetwork bool
	// Hide names the user's credentials, where those are not in a usual place.
	Hide []string
	// Timeout does not count the time that copying takes. Settle is how long it must do nothing.
	Timeout, Settle time.Duration
	// Log, if set, gets the end of its output, masked.
	Log io.Writer
}

// Plan runs the operator until it is idle, and reports what it changed in the copy.
// If the plan may lack changes it returns an error too, unless the next step only waits for others.
func (op Operator) Plan(ctx context.Context, o Options) (report.Report, error) {
	done := report.Of(nil)
	err := op.onCopy(ctx, &o, func(s *session, ran outcome, notes []string) (err error) {
		done, err = op.report(ctx, s, ran, o, notes)
		return err
	})
	return done, err
}

// onCopy runs the operator until it is idle, and calls inspect while the copy still stands. It adds the release to o.
func (op Operator) onCopy(ctx context.Context, o *Options, inspect func(s *session, ran outcome, notes []string) error) error {
	op.Timeout, op.Settle = cmp.Or(op.Timeout, DefaultTimeout), cmp.Or(op.Settle, DefaultSettle)
	own, err := op.webhooks(*o)
	if err != nil {
		return err
	}
	img, err := op.prepare(ctx, o)
	if err != nil {
		return err
	}
	s, err := o.start(ctx, own)
	if err != nil {
		return err
	}
	defer s.Stop()
	p, notes, err := op.podOf(ctx, s, img, o.Namespace)
	if err != nil {
		return err
	}
	if own.exist() {
		if err := s.CallWebhooks(ctx, own.operator, op.Release.Objects, own.dial); err != nil {
			return err
		}
	}
	ran, err := op.run(ctx, s, p, *o)
	if err == nil {
		err = s.checkApplied(ctx, *o, ran)
	}
	if err != nil {
		return err
	}
	return inspect(s, ran, notes)
}

// outcome is how one run of the operator went.
type outcome struct {
	log *operatorLog
	// ended says why it stopped before it was idle, if it did.
	ended   string
	blocked []string
	failed  bool
}

// run tries the flag that makes controller-runtime report its reconciles. It runs the operator again without that if it fails
// before its first call.
func (op Operator) run(ctx context.Context, s *session, p pod, o Options) (outcome, error) {
	if p.takesReportFlag() {
		reporting := p
		reporting.Command = append(slices.Clone(p.Command), operatorlog.ReportFlag)
		ran, err := op.runOnce(ctx, s, reporting, o)
		if err != nil || !ran.failed || s.Activity().Calls > 0 {
			return ran, err
		}
	}
	return op.runOnce(ctx, s, p, o)
}

func (op Operator) runOnce(ctx context.Context, s *session, p pod, o Options) (outcome, error) {
	ran := outcome{log: newOperatorLog()}
	options := sandbox.Options{AllowNetwork: op.AllowNetwork, Output: ran.log, Hide: op.Hide}
	process, err := sandbox.Start(ctx, options, func(address string) sandbox.Program { return p.inCluster(s.Replica, address) })
	if err != nil {
		return ran, err
	}
	defer process.Stop()
	if s.webhooks.exist() {
		s.webhooks.process.Store(process)
	}
	if err := s.Serve(process.Listener); err != nil {
		return ran, err
	}
	waiting := wait{Limits: op.Limits, copy: s.Replica, process: process, log: ran.log, progress: o.Progress}
	ran.ended = waiting.untilIdle(ctx)
	if applied, err := s.applyWaiting(ctx, o, process); err != nil {
		return ran, err
	} else if applied {
		ran.ended = waiting.untilIdle(ctx)
	}
	ran.blocked, ran.failed = process.Blocked(), process.Err() != nil
	return ran, ctx.Err()
}

func (op Operator) report(ctx context.Context, s *session, ran outcome, o Options, notes []string) (report.Report, error) {
	done := report.Of(nil)
	written, err := s.written(ctx)
	var secrets *redact.Secrets
	if err == nil {
		secrets, err = s.secrets(ctx, o.Apply, written)
	}
	var waits []string
	if err == nil {
		waits, err = s.waits(ctx, written)
	}
	if err != nil {
		return done, fmt.Errorf("read the copy: %w", err)
	}
	if op.Log != nil {
		ran.log.writeTo(op.Log, secrets)
	}
	written, events := splitEvents(written)
	done.Applied = changesOf(s.applied, secrets)
	for _, change := range changesOf(written, secrets) {
		done.Changes = append(done.Changes, report.Change{Function: op.Name, Change: change})
	}
	failures, complaints := ran.log.errors()
	missed := slices.Concat(s.Unseen(), ran.unseen(), failures)
	note := func(texts []string) (notes []report.Note) {
		for _, text := range limited(texts) {
			notes = append(notes, report.Note{Function: op.Name, Text: redact.Clip(secrets.Text(text), maxNoteBytes)})
		}
		return notes
	}
	done.Notes = slices.Concat(note(notes), note(events), note(complaints), note(s.unaskedWebhooks(ctx, slices.Concat(s.applied, written))))
	done.Unseen = slices.Concat(note(missed), note(waits))
	timers := ran.log.timers()
	for _, key := range slices.Sorted(maps.Keys(timers)) {
		done.Timers = append(done.Timers, report.Timer{Function: op.Name, Key: secrets.Name(key), At: timers[key].at.UTC()})
	}
	if len(missed) > 0 {
		return done, errors.New("the plan is incomplete: it could not see " + done.Unseen[0].Text)
	}
	return done, nil
}

func (ran outcome) unseen() (texts []string) {
	for _, target := range ran.blocked {
		texts = append(texts, "what follows a call to "+target+": it was blocked, and --allow-network would make it for real")
	}
	if ran.ended != "" {
		texts = append(texts, "the end of its work: "+ran.ended)
	}
	return texts
}

const (
	maxNotes     = 20
	maxNoteBytes = 600
)

func limited(texts []string) []string {
	if len(texts) <= maxNotes {
		return texts
	}
	return append(texts[:maxNotes:maxNotes], fmt.Sprintf("and %d more like these", len(texts)-maxNotes))
}
