package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/operate/forecast"
)

// activity is something that happens in the simulated day.
type activity struct {
	Name   string
	PerDay int
	// CountsFleet means that flowconfig must see whether a rollout can go on.
	CountsFleet bool
	// Reactions are measured, by doing it once.
	Reactions reactions

	do func() error
	// repaired says what must follow. Without it, a lost event would count as sleep.
	repaired check
}

const nodeFailure = "A virtual node fails"

func (c *cluster) nodeTurns(ctx context.Context, ready corev1.ConditionStatus) activity {
	a := activity{Name: "A virtual node recovers", PerDay: 2, repaired: c.podsMatching(offloaded, markLabel, 0)}
	if ready == corev1.ConditionFalse {
		a.Name, a.repaired = nodeFailure, c.podsMatching(offloaded, markLabel, podsPerVirtual)
	}
	a.do = func() error { return c.setReady(ctx, failing, ready) }
	return a
}

// activities are in an order that leaves the cluster healthy. Each size has
// its own ordinary node, joining node and guard, since the changes last.
func (c *cluster) activities(ctx context.Context) []activity {
	virtuals := c.nodes / virtualEvery
	every := func(period time.Duration, actors int) int { return actors * int(forecast.Day/period) }
	ordinary, guard := c.nodes-98, guardName(c.nodes-100)
	// No size reaches this number, which has both VFs and a trunk.
	joining := 10_000 + c.nodes + 1
	return []activity{
		{
			Name: "A node's heartbeat", PerDay: every(5*time.Minute, c.nodes-virtuals),
			do: func() error { return c.heartbeat(ctx, ordinary) },
		},
		{
			Name: "A virtual node's heartbeat", PerDay: every(time.Minute, virtuals),
			do: func() error { return c.heartbeat(ctx, failing) },
		},
		{
			Name: "A probe result is refreshed", PerDay: every(10*time.Minute, c.nodes-virtuals),
			do: func() error { return c.reportProbe(ctx, ordinary, "lastProbeTime", c.tick()) },
		},
		{
			Name: "A pod's status changes", PerDay: c.nodes * podsPerNode,
			do: func() error { return c.updatePodStatus(ctx, ordinary, 0) },
		},
		{
			Name: "An ordinary pod is replaced", PerDay: c.nodes * podsPerNode / 10,
			do:       func() error { return c.replacePod(ctx, ordinary, probedPerNode) },
			repaired: invoked(nodepodprobe),
		},
		c.nodeTurns(ctx, corev1.ConditionFalse),
		c.nodeTurns(ctx, corev1.ConditionTrue),
		{
			Name: "An offloaded pod is replaced", PerDay: 12,
			do:       func() error { return c.replacePod(ctx, failing, 0) },
			repaired: invoked(podstatus),
		},
		{
			Name: "A probe's result changes", PerDay: 12,
			do:       func() error { return c.reportProbe(ctx, ordinary, "state", "Failed") },
			repaired: c.has(pods, games, podName(ordinary, 0), "metadata.labels[idle]", "false"),
		},
		{
			Name: "A probed pod is replaced", PerDay: 6,
			do:       func() error { return c.replacePod(ctx, ordinary, 1) },
			repaired: not(c.has(nodePodProbes, "", nodeName(ordinary), "spec.podProbes[*].name", podName(ordinary, 1))),
		},
		{
			Name: "A node joins, with VFs and a trunk", PerDay: 3,
			do: func() error { return c.addNode(ctx, joining) },
			repaired: all(
				c.exists(pods, daemonNamespace, daemonPrefix+nodeName(joining)),
				c.exists(nodePodProbes, "", nodeName(joining)), c.exists(cniNodes, "", nodeName(joining)), c.hasTrunk(joining)),
		},
		{
			Name: "Its flowconfig pod starts", PerDay: 3, CountsFleet: true,
			do:       func() error { return c.startDaemon(ctx, joining) },
			repaired: invoked(flowconfig),
		},
		{
			Name: "A node leaves", PerDay: 3, CountsFleet: true,
			do: func() error {
				c.ec2.Terminate(instanceID(joining))
				return errors.Join(
					c.core.Nodes().Delete(ctx, nodeName(joining), metav1.DeleteOptions{}),
					c.removePod(ctx, daemonNamespace, daemonPrefix+nodeName(joining)))
			},
			repaired: all(
				invoked(flowconfig), not(c.exists(nodePodProbes, "", nodeName(joining))), not(c.exists(cniNodes, "", nodeName(joining)))),
		},
		{
			Name: "A guarded DaemonSet's counts change", PerDay: 12,
			do:       func() error { return c.reportCounts(ctx, daemonSets, guard, 2) },
			repaired: invoked(workloadguard),
		},
		{
			Name: "A guarded Deployment is deleted", PerDay: 2,
			do:       func() error { return c.removeDeployment(ctx, guard) },
			repaired: all(c.exists(deployments, metav1.NamespaceSystem, guard), c.progressing(guard, "True")),
		},
		{
			Name: "It becomes available again", PerDay: 2,
			do:       func() error { return c.reportCounts(ctx, deployments, guard, 1) },
			repaired: c.progressing(guard, "False"),
		},
	}
}

// measureDay does each of the day's activities once, and times each sweep.
func (c *cluster) measureDay(ctx context.Context, into *sizeResults, _ options) error {
	if err := c.confine(ctx, true); err != nil {
		return err
	}
	s, err := c.startStage(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	measured := &dayResults{}
	measured.Functions, err = c.schedules(ctx, s)
	if err != nil {
		return err
	}
	measured.OwnPods, err = s.observe(ctx, func() error { return c.cycleOwnPods(ctx) }, nil)
	if err != nil {
		return fmt.Errorf("lull's own pods: %w", err)
	}
	for _, a := range c.activities(ctx) {
		a.Reactions, err = s.observe(ctx, a.do, a.repaired)
		if err != nil {
			return fmt.Errorf("%s: %w", a.Name, err)
		}
		measured.Activities = append(measured.Activities, a)
	}
	into.Day = measured
	return nil
}

// schedules has each function sweep the healthy cluster.
func (c *cluster) schedules(ctx context.Context, s *stage) ([]schedule, error) {
	var schedules []schedule
	for i, fn := range c.shipped[config.QuietSource].Selected {
		scheduled := schedule{Function: fn.Name, Window: fn.IdleWindow, SweepEvery: map[string]time.Duration{}}
		for source, install := range c.shipped {
			scheduled.SweepEvery[source] = install.Selected[i].SweepEvery
		}
		for _, watch := range fn.Spec.Watches {
			if watch.Patience > 0 {
				scheduled.Patient = append(scheduled.Patient, patientWatch{watch.Kind.Name, watch.Patience})
			}
		}
		before, err := c.recordOf(ctx, fn.Name)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		if err := s.functions[fn.Name].deliver(ctx, ping); err != nil {
			return nil, err
		}
		scheduled.Sweep = time.Since(began)
		after, err := c.recordOf(ctx, fn.Name)
		if err != nil {
			return nil, err
		}
		scheduled.Timers = newTimers(before.Timers, after.Timers, began)
		schedules = append(schedules, scheduled)
	}
	return schedules, nil
}

// cycleOwnPods does what Knative would if each function woke and slept.
func (c *cluster) cycleOwnPods(ctx context.Context) error {
	for _, service := range ofType[*knative.Service](c.objects) {
		revision := standin.NewRevision(c.applier, service, 1)
		if err := errors.Join(revision.ScaleUp(ctx), revision.ScaleDown(ctx), revision.Remove(ctx)); err != nil {
			return err
		}
	}
	return nil
}
