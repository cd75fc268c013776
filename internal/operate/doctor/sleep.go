package doctor

import (
	"context"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// restless is the percentage of time at zero below which a function is said to seldom sleep.
const restless = 60

// sleep judges the functions side by side, since each may watch for a moment.
func (e *examination) sleep(ctx context.Context) error {
	parts := make(map[string]*examination)
	for _, fn := range e.Functions {
		parts[fn.Name] = &examination{subject: e.subject, check: e.check}
	}
	err := function.TryAll(ctx, e.Functions, func(fn installed.Function) error { return parts[fn.Name].sleepOf(ctx, fn) })
	for _, fn := range e.Functions {
		e.findings = append(e.findings, parts[fn.Name].findings...)
	}
	return err
}

func (e *examination) sleepOf(ctx context.Context, fn installed.Function) error {
	setup := fn.Wanted
	wake := forecast.WakeCost(setup.IdleWindow)
	betweenSweeps := forecast.AtZeroWithRate(0, setup.IdleWindow, setup.SweepEvery)
	if betweenSweeps < restless {
		e.find(Warning, "lengthen sweepEvery or shorten idleWindow in lull.yaml",
			"%s %s sleeps: it sweeps every %s, and each wake lasts %s", fn.Name, howRarely(betweenSweeps), setup.SweepEvery, wake)
		return nil
	}
	if setup.Shared.Source == config.QuietSource {
		return e.stockLeftBehind(ctx, fn)
	}
	seen, err := e.sample(ctx, setup)
	if err != nil {
		return err
	}
	if atZero := betweenSweeps * seen.asleep(setup.IdleWindow); atZero < restless {
		e.find(Warning, "set source: quiet in lull.yaml", "%s seldom sleeps: %s, and each wake lasts %s, which leaves about %.0f%% of the time",
			fn.Name, seen.busiest(setup.IdleWindow), wake, atZero)
	}
	return nil
}

func howRarely(atZero float64) string {
	if atZero < 1 {
		return "never"
	}
	return "seldom"
}

// stockLeftBehind finds the sources that a switch to the quiet one did not prune.
func (e *examination) stockLeftBehind(ctx context.Context, fn installed.Function) error {
	query := kube.Query{Namespace: e.Namespace, Labels: installed.OwnObjects(fn.Name)}
	left, err := knative.APIServerSources.Metadata().List(ctx, e.Reader(), query)
	if kube.IsMissingKind(err) {
		return nil
	}
	if len(left) > 0 && fn.Live.Shared.Source == config.QuietSource {
		e.find(Warning, e.Kubectl("-n", e.Namespace, "delete", knative.APIServerSources.String(), "-l", sender.Quote(query.Labels)),
			"%s is still woken by stock sources, beside the quiet one", fn.Name)
	}
	return err
}
