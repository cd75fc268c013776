package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// contender is a way to run podstatus.
type contender string

const (
	lull        contender = "lull"
	unconfined  contender = "lull without its admission policy"
	defaultPeer contender = "default peer"
	tunedPeer   contender = "tuned peer"
)

func (who contender) isPeer() bool { return who == defaultPeer || who == tunedPeer }

const (
	// spacing outlasts the 100 ms within which the API server would make a second
	// list wait.
	spacing = 300 * time.Millisecond
	// The source merges a key's events while they come in a burst. These outlast
	// the burst that the repair of one pod causes, and of a whole node.
	podEchoes, nodeEchoes = 500 * time.Millisecond, 1300 * time.Millisecond

	// Samples in each round. A launch of lull is cheap, and the noisiest.
	lullLaunches, podRepairs, nodeFailures = 3, 4, 3
)

// measureSpeed compares the contenders at the largest size. The other only
// shows whether lull's memory grows.
func (c *cluster) measureSpeed(ctx context.Context, into *sizeResults, o options) (err error) {
	warm := func(who contender, m *marks) error { return c.runWarm(ctx, who, m, into.of(who)) }
	if c.nodes == fewNodes {
		return c.inTurns(ctx, 1, []contender{lull}, warm)
	}
	if err := c.buildPeer(ctx); err != nil {
		return err
	}
	into.Versions, err = c.versions()
	if err != nil {
		return err
	}
	progress("launches")
	if err := c.measureLaunches(ctx, into, o); err != nil {
		return err
	}
	progress("warm repairs")
	// Those that are compared take their turns side by side.
	return c.inTurns(ctx, o.closeRounds(), []contender{lull, defaultPeer, tunedPeer, unconfined}, warm)
}

func (c *cluster) preparePeer(ctx context.Context, who contender) (*process, error) {
	return c.prepare(ctx, "peer", nil, nil, c.programs.peer, "-tuned="+strconv.FormatBool(who == tunedPeer))
}

// collectGarbage has the API server collect now, so that no contender's sample
// pays for what the last one left.
func (c *cluster) collectGarbage(ctx context.Context) error {
	defer time.Sleep(spacing)
	return c.core.RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").SetHeader("Accept", "*/*").Do(ctx).Error()
}

// duringOutage runs measure while the failing node is down and its pods are
// marked. measure must leave them so.
func (c *cluster) duringOutage(ctx context.Context, measure func(*marks) error) error {
	set := func(ready corev1.ConditionStatus, mark string) error {
		return errors.Join(c.setReady(ctx, failing, ready),
			inParallel(ctx, 0, podsPerVirtual, func(ctx context.Context, pod int) error { return c.setMark(ctx, pod, mark) }))
	}
	if err := set(corev1.ConditionFalse, marked); err != nil {
		return err
	}
	m, err := c.watchMarks(ctx)
	if err != nil {
		return err
	}
	defer m.Stop()
	err = measure(m)
	// The other parts need a healthy cluster, even after a failure.
	return errors.Join(err, set(corev1.ConditionTrue, unmarked))
}

// inTurns has the contenders alternate, so that a drift hits all alike.
func (c *cluster) inTurns(ctx context.Context, rounds int, turns []contender, play func(contender, *marks) error) error {
	return c.duringOutage(ctx, func(m *marks) error {
		for _, who := range slices.Repeat(turns, rounds) {
			if err := c.confine(ctx, who == lull); err != nil {
				return err
			}
			if err := play(who, m); err != nil {
				return fmt.Errorf("%s: %w", who, err)
			}
		}
		return nil
	})
}

// measureLaunches starts each contender when one pod of the failed node lacks
// its mark. lull gets an event for the node, and so has all its pods to read.
func (c *cluster) measureLaunches(ctx context.Context, into *sizeResults, o options) error {
	turns := append(slices.Repeat([]contender{lull}, lullLaunches), defaultPeer, tunedPeer)
	return c.inTurns(ctx, o.rounds+1, turns, func(who contender, m *marks) error {
		return c.launch(ctx, who, m, into.of(who))
	})
}

func (c *cluster) launch(ctx context.Context, who contender, m *marks, into *contenderResults) error {
	_, err := m.time(ctx, podsPerVirtual-1, func() error { return c.setMark(ctx, c.nextPod(), unmarked) })
	if err != nil {
		return err
	}
	var p *process
	if who.isPeer() {
		p, err = c.preparePeer(ctx, who)
	} else {
		p, err = c.prepareFunction(ctx, podstatus, nil, "serve")
	}
	if err != nil {
		return err
	}
	defer p.stop()
	if err := c.collectGarbage(ctx); err != nil {
		return err
	}
	took, err := m.time(ctx, podsPerVirtual, func() error {
		if who.isPeer() {
			return p.start()
		}
		if err := p.startListening(ctx); err != nil {
			return err
		}
		return p.send(ctx, sources.Hint{Action: function.Update, Object: kube.Nodes.Ref("", nodeName(failing))})
	})
	if err != nil {
		return errors.Join(err, p.failure())
	}
	into.Launch = append(into.Launch, took)
	return errors.Join(p.sampleMemory(peak, &into.LaunchMemory), p.sampleMemory(charged, &into.LaunchCharge))
}

// runWarm times a contender that is already running. lull's events come from
// the quiet source, straight to the function.
func (c *cluster) runWarm(ctx context.Context, who contender, m *marks, into *contenderResults) (err error) {
	var p *process
	if who.isPeer() {
		p, err = c.preparePeer(ctx, who)
		if err == nil {
			err = p.start()
		}
	} else {
		p, err = c.startFunction(ctx, podstatus, nil)
	}
	if err != nil {
		return err
	}
	defer p.stop()
	if !who.isPeer() {
		source, err := c.startSource(ctx, p.url(), podstatus)
		if err != nil {
			return err
		}
		defer source.stop()
	}
	if err := c.repairs(ctx, who, m, into); err != nil {
		return errors.Join(err, p.failure())
	}
	return errors.Join(p.sampleMemory(resident, &into.Memory), p.sampleMemory(charged, &into.Charge))
}

func (c *cluster) repairs(ctx context.Context, who contender, m *marks, into *contenderResults) error {
	for repair := range podRepairs + 1 {
		took, err := m.time(ctx, podsPerVirtual, func() error { return c.setMark(ctx, c.nextPod(), unmarked) })
		if err != nil {
			return err
		}
		// The first only shows that the contender has started.
		if repair == 0 {
			time.Sleep(nodeEchoes)
			continue
		}
		into.OnePod = append(into.OnePod, took)
		time.Sleep(podEchoes)
	}
	pause := nodeEchoes
	if who.isPeer() {
		pause = spacing
	}
	turn := func(ready corev1.ConditionStatus, count int) (float64, error) {
		defer time.Sleep(pause)
		return m.time(ctx, count, func() error { return c.setReady(ctx, failing, ready) })
	}
	for range nodeFailures {
		if _, err := turn(corev1.ConditionTrue, 0); err != nil {
			return err
		}
		if err := c.collectGarbage(ctx); err != nil {
			return err
		}
		took, err := turn(corev1.ConditionFalse, podsPerVirtual)
		if err != nil {
			return err
		}
		into.NodeFails = append(into.NodeFails, took)
	}
	return nil
}
