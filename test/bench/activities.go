package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/config"
)

// noisePerNode updates are half heartbeats, and half changes of a pod's status.
const noisePerNode = 10

// measureNoise counts the invocations that changes of no consequence cause.
func (c *cluster) measureNoise(ctx context.Context, into *sizeResults, _ options) error {
	// The policies change no count, and would slow every update.
	if err := c.confine(ctx, false); err != nil {
		return err
	}
	s, err := c.startStage(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	updates := noisePerNode * c.nodes
	heard, err := s.observe(ctx, func() error {
		return inParallel(ctx, 0, updates, func(ctx context.Context, i int) error {
			node := i / 2 % c.nodes
			if i%2 == 0 {
				return c.heartbeat(ctx, node)
			}
			return c.updatePodStatus(ctx, node, i/2%podsOn(node))
		})
	})
	if err != nil {
		return err
	}
	// A source that had gone deaf would also score 0.
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue} {
		control, err := s.observe(ctx, func() error { return c.setReady(ctx, failing, ready) })
		if err != nil {
			return err
		}
		if control.invocations(config.QuietSource) == 0 {
			return errors.New("after the heartbeats, the quiet source did not report a real change")
		}
	}
	into.Noise = &noiseResults{Updates: updates, Quiet: heard.invocations(config.QuietSource), Stock: heard.invocations(config.StockSource)}
	into.Noise.SourceMemory, err = s.source.memory(peak)
	return err
}

// activity is something that happens in the simulated day.
type activity struct {
	Name   string
	PerDay int
	// Reactions are measured, by doing it once.
	Reactions reactions

	do func() error
}

// activities are in an order that leaves the cluster healthy.
func (c *cluster) activities(ctx context.Context) []activity {
	const ordinary = 2
	virtuals := c.nodes / virtualEvery
	every := func(period time.Duration, actors int) int { return actors * int(day/period) }
	// The next number that has both VFs and a trunk.
	joining := c.nodes + 1
	return []activity{
		{Name: "A node's heartbeat", PerDay: every(5*time.Minute, c.nodes-virtuals), do: func() error { return c.heartbeat(ctx, ordinary) }},
		{Name: "A virtual node's heartbeat", PerDay: every(time.Minute, virtuals), do: func() error { return c.heartbeat(ctx, failing) }},
		{Name: "A probe result is refreshed", PerDay: every(10*time.Minute, c.nodes-virtuals), do: func() error {
			return c.reportProbe(ctx, ordinary, "lastProbeTime", c.tick())
		}},
		{Name: "A pod's status changes", PerDay: c.nodes * podsPerNode, do: func() error { return c.updatePodStatus(ctx, ordinary, 0) }},
		{Name: "An ordinary pod is replaced", PerDay: c.nodes * podsPerNode / 10, do: func() error { return c.replacePod(ctx, ordinary, probedPerNode) }},
		{Name: "A virtual node fails", PerDay: 2, do: func() error { return c.setReady(ctx, failing, corev1.ConditionFalse) }},
		{Name: "A virtual node recovers", PerDay: 2, do: func() error { return c.setReady(ctx, failing, corev1.ConditionTrue) }},
		{Name: "An offloaded pod is replaced", PerDay: 12, do: func() error { return c.replacePod(ctx, failing, 0) }},
		{Name: "A probe's result changes", PerDay: 12, do: func() error { return c.reportProbe(ctx, ordinary, "state", "Failed") }},
		{Name: "A probed pod is replaced", PerDay: 6, do: func() error { return c.replacePod(ctx, ordinary, 1) }},
		{Name: "A node joins, with VFs and a trunk", PerDay: 3, do: func() error { return c.addNode(ctx, joining) }},
		{Name: "Its flowconfig pod starts", PerDay: 3, do: func() error { return c.startDaemon(ctx, joining) }},
		{Name: "A node leaves", PerDay: 3, do: func() error {
			c.ec2.Terminate(instanceID(joining))
			return errors.Join(
				c.core.Nodes().Delete(ctx, nodeName(joining), metav1.DeleteOptions{}),
				c.removePod(ctx, daemonNamespace, daemonPrefix+nodeName(joining)))
		}},
		{Name: "A guarded DaemonSet's counts change", PerDay: 12, do: func() error { return c.reportCounts(ctx, daemonSets, guardName(0), 2) }},
		{Name: "A guarded Deployment is deleted", PerDay: 2, do: func() error {
			return c.applier.Dynamic.Resource(deployments).Namespace(metav1.NamespaceSystem).Delete(ctx, guardName(0), metav1.DeleteOptions{})
		}},
		{Name: "It becomes available again", PerDay: 2, do: func() error { return c.reportCounts(ctx, deployments, guardName(0), 1) }},
	}
}

// measureDay does each of the day's activities once, and times each sweep.
func (c *cluster) measureDay(ctx context.Context, into *sizeResults, o options) error {
	if !o.isLargest(c.nodes) {
		return nil
	}
	if err := c.confine(ctx, true); err != nil {
		return err
	}
	s, err := c.startStage(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	measured := &dayResults{}
	for _, fn := range c.install.Selected {
		began := time.Now()
		if err := s.functions[fn.Name].send(ctx, ping); err != nil {
			return err
		}
		measured.Functions = append(measured.Functions, schedule{Function: fn.Name, Window: fn.IdleWindow, SweepEvery: fn.SweepEvery, Sweep: time.Since(began)})
	}
	for _, a := range c.activities(ctx) {
		if a.Reactions, err = s.observe(ctx, a.do); err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
		measured.Activities = append(measured.Activities, a)
	}
	into.Day = measured
	return nil
}
