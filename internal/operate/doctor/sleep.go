package doctor

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// linger is how long a pod outlives its idle window: the autoscaler's next
	// decision, and the sidecar's drain.
	linger = 32 * time.Second
	// kubeletReport is how often a kubelet writes a status that has not changed.
	kubeletReport = 5 * time.Minute
)

func (e *examination) sleep(ctx context.Context) error {
	for _, fn := range e.Functions {
		awake := fn.IdleWindow + linger
		if fn.SweepEvery <= awake {
			e.find(Warning, "lengthen sweepEvery or shorten idleWindow in lull.yaml", "%s never sleeps: it sweeps every %s, and each wake lasts %s", fn.Name, fn.SweepEvery, awake)
		}
		if e.Install.Source != config.StockSource {
			continue
		}
		for _, watch := range fn.Spec.Watches {
			if watch.Kind != kube.Nodes.Kind || watch.QuietOnly || !slices.Contains(watch.On, function.Update) {
				continue
			}
			nodes, gap, err := e.heartbeats(ctx, watch.Selector)
			if err != nil {
				return err
			}
			if nodes > 0 && gap <= awake {
				e.find(Warning, "set source: quiet in lull.yaml", "%s seldom sleeps: its %d nodes send a heartbeat about every %s, and each wake lasts %s", fn.Name, nodes, gap.Round(time.Millisecond), awake)
			}
		}
	}
	return nil
}

// heartbeats estimates the time between status writes of the selected nodes.
// Virtual nodes report more often than kubelets, which the last minute shows.
func (e *examination) heartbeats(ctx context.Context, selector string) (nodes int, gap time.Duration, err error) {
	recent := 0
	err = kube.Nodes.Each(ctx, e.Reader(), kube.Query{Labels: selector}, func(node *corev1.Node) {
		if nodes++; slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return e.Clock.Now().Sub(c.LastHeartbeatTime.Time) < time.Minute }) {
			recent++
		}
	})
	if gap = kubeletReport / time.Duration(max(nodes, 1)); recent > 0 {
		gap = min(gap, time.Minute/time.Duration(recent))
	}
	return nodes, gap, err
}
