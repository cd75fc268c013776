package doctor

import (
	"context"
	"slices"
	"time"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// sleep judges only what the install itself decides. Measuring events is forecast's work.
func (e *examination) sleep(ctx context.Context) error {
	for _, fn := range e.Functions {
		window, sweepEvery := fn.Wanted.IdleWindow, fn.Wanted.SweepEvery
		atZero := forecast.AtZero(forecast.Every(sweepEvery, forecast.Day, forecast.Visit{}), window, forecast.Day)
		if atZero < forecast.Restless {
			e.find(Warning, "lengthen sweepEvery or shorten idleWindow in lull.yaml",
				"%s sleeps %.0f%% of the time at most: it sweeps every %s, and each wake lasts %s",
				fn.Name, atZero, sweepEvery, forecast.WakeCost(window).Round(time.Second))
		}
		if fn.Service != nil && fn.Live.IdleWindow > window {
			e.find(Warning, "after kn func deploy, apply its func-patch.yaml; otherwise "+e.reapply(),
				"%s stays awake for %s after each event, and the file says %s", fn.Name, fn.Live.IdleWindow, window)
		}
	}
	return e.stockLeftBehind(ctx)
}

// stockLeftBehind finds the sources that a switch to the quiet one did not prune.
func (e *examination) stockLeftBehind(ctx context.Context) error {
	if !slices.ContainsFunc(e.Functions, installed.Member.GetsTimers) {
		return nil
	}
	sources, err := knative.APIServerSources.Metadata().List(ctx, e.Reader(), kube.Query{Namespace: e.Namespace, Labels: installed.OwnObjects()})
	if kube.IsMissingKind(err) {
		return nil
	}
	for _, source := range sources {
		if fn := e.Find(source.Labels[record.NameLabel]); fn != nil && fn.GetsTimers() {
			e.find(Warning, e.Kubectl("-n", e.Namespace, "delete", knative.APIServerSources.String(), "-l", installed.OwnObjects(fn.Name)),
				"%s is still woken by stock sources, beside the quiet one", fn.Name)
		}
	}
	return err
}
