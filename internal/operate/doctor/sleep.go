package doctor

import (
	"context"
	"time"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/operate/installed"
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
		if err := e.stockLeftBehind(ctx, fn); err != nil {
			return err
		}
	}
	return nil
}

// stockLeftBehind finds the sources that a switch to the quiet one did not prune.
func (e *examination) stockLeftBehind(ctx context.Context, fn installed.Member) error {
	if !fn.GetsTimers() {
		return nil
	}
	query := kube.Query{Namespace: e.Namespace, Labels: installed.OwnObjects(fn.Name)}
	left, err := knative.APIServerSources.Metadata().List(ctx, e.Reader(), query)
	if kube.IsMissingKind(err) {
		return nil
	}
	if len(left) > 0 {
		e.find(Warning, e.Kubectl("-n", e.Namespace, "delete", knative.APIServerSources.String(), "-l", query.Labels),
			"%s is still woken by stock sources, beside the quiet one", fn.Name)
	}
	return err
}
