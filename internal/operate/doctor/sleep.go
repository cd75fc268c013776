package doctor

import (
	"context"
	"slices"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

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
	wake := forecast.WakeCost(setup.IdleWindow).Round(time.Second)
	betweenSweeps := forecast.AtZeroWithRate(0, setup.IdleWindow, setup.SweepEvery)
	if betweenSweeps < forecast.Restless {
		e.find(Warning, "lengthen sweepEvery or shorten idleWindow in lull.yaml",
			"%s %s sleeps: it sweeps every %s, and each wake lasts %s", fn.Name, forecast.HowRarely(betweenSweeps), setup.SweepEvery, wake)
		return nil
	}
	if setup.Shared.Source == config.QuietSource {
		return e.quietSleepOf(ctx, fn, betweenSweeps)
	}
	seen, err := e.sample(ctx, stockWatches(setup.Spec))
	if err == nil {
		e.judge(fn, seen, betweenSweeps, "set source: quiet in lull.yaml")
	}
	return err
}

// quietSleepOf judges the watches that send every change, as an operator's do.
func (e *examination) quietSleepOf(ctx context.Context, fn installed.Function, betweenSweeps float64) error {
	setup := fn.Wanted
	watches := slices.DeleteFunc(slices.Concat(setup.Spec.Watches, fn.LearntWatches()), func(w function.Watch) bool {
		return w.Patience > 0 || !slices.Contains(w.Fields, function.AnyChange)
	})
	seen, err := e.sample(ctx, watches)
	if err != nil {
		return err
	}
	fix := "name the Fields that matter in that watch"
	if setup.Hosted != nil {
		fix = "narrow that watch in lull.yaml, under functions." + fn.Name + ".operator.watches"
	}
	e.judge(fn, seen, betweenSweeps, fix)
	return e.stockLeftBehind(ctx, fn)
}

func (e *examination) judge(fn installed.Function, seen activities, betweenSweeps float64, fix string) {
	window := fn.Wanted.IdleWindow
	if atZero := betweenSweeps * seen.asleep(window); atZero < forecast.Restless {
		e.find(Warning, fix, "%s seldom sleeps: %s, and each wake lasts %s, which leaves about %.0f%% of the time",
			fn.Name, seen.busiest(window), forecast.WakeCost(window).Round(time.Second), atZero)
	}
}

// stockWatches are what a function's stock sources watch, which select by label alone.
func stockWatches(spec function.Spec) []function.Watch {
	var watches []function.Watch
	for _, w := range spec.Watches {
		if !w.QuietOnly && len(w.On) > 0 {
			w.FieldSelector, w.OwnedBy = "", kube.Kind{}
			watches = append(watches, w)
		}
	}
	return watches
}

// stockLeftBehind finds the sources that a switch to the quiet one did not prune.
func (e *examination) stockLeftBehind(ctx context.Context, fn installed.Function) error {
	query := kube.Query{Namespace: e.Namespace, Labels: installed.OwnObjects(fn.Name)}
	left, err := knative.APIServerSources.Metadata().List(ctx, e.Reader(), query)
	if kube.IsMissingKind(err) {
		return nil
	}
	if len(left) > 0 && fn.Live.Shared.Source == config.QuietSource {
		e.find(Warning, e.Kubectl("-n", e.Namespace, "delete", knative.APIServerSources.String(), "-l", query.Labels),
			"%s is still woken by stock sources, beside the quiet one", fn.Name)
	}
	return err
}
