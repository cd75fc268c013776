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
	withoutAWS  contender = "lull without the AWS SDK"
	unconfined  contender = "lull without its admission policy"
	defaultPeer contender = "default peer"
	tunedPeer   contender = "tuned peer"
)

func (who contender) isPeer() bool     { return who == defaultPeer || who == tunedPeer }
func (who contender) isConfined() bool { return who == lull || who == withoutAWS }

const (
	// spacing outlasts the 100 ms within which the API server would make a second
	// list wait.
	spacing = 300 * time.Millisecond
	// echoes outlasts the events that the repair of a whole node causes.
	echoes = time.Second

	// Samples in each round. A launch of lull is cheap, and the noisiest.
	lullLaunches, nodeFailures, podRepairs = 3, 5, 10
)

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
	if err := measure(m); err != nil {
		return err
	}
	return set(corev1.ConditionTrue, unmarked)
}

// inTurns has the contenders alternate, so that a drift hits all alike.
func (c *cluster) inTurns(ctx context.Context, rounds int, turns []contender, play func(contender, *marks) error) error {
	return c.duringOutage(ctx, func(m *marks) error {
		for _, who := range slices.Repeat(turns, rounds) {
			if err := c.confine(ctx, who.isConfined()); err != nil {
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
	var turns []contender
	for range lullLaunches {
		if turns = append(turns, lull); o.isLargest(c.nodes) {
			turns = append(turns, withoutAWS)
		}
	}
	return c.inTurns(ctx, o.rounds+2, append(turns, defaultPeer, tunedPeer), func(who contender, m *marks) error {
		return c.launch(ctx, who, m, into.of(who))
	})
}

func (c *cluster) launch(ctx context.Context, who contender, m *marks, into *contenderResults) error {
	_, err := m.time(ctx, podsPerVirtual-1, func() error { return c.setMark(ctx, 0, unmarked) })
	if err != nil {
		return err
	}
	var p *process
	switch who {
	case lull:
		p, err = c.prepareFunction(ctx, c.programs.lull, podstatus, nil, "serve")
	case withoutAWS:
		p, err = c.prepareFunction(ctx, c.programs.withoutAWS, podstatus, nil, "serve")
	default:
		p, err = c.preparePeer(ctx, who)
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
	used, err := p.memory(peak)
	into.Launch, into.LaunchMemory = append(into.Launch, took), append(into.LaunchMemory, used)
	return err
}

// measureWarm times contenders that are already running. lull's events come
// from the quiet source, straight to the function.
func (c *cluster) measureWarm(ctx context.Context, into *sizeResults, o options) error {
	turns := []contender{lull, defaultPeer, tunedPeer}
	if o.isLargest(c.nodes) {
		turns = append(turns, unconfined)
	}
	return c.inTurns(ctx, o.rounds, turns, func(who contender, m *marks) error { return c.runWarm(ctx, who, m, into.of(who)) })
}

func (c *cluster) runWarm(ctx context.Context, who contender, m *marks, into *contenderResults) (err error) {
	var p *process
	if who.isPeer() {
		if p, err = c.preparePeer(ctx, who); err == nil {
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
	if err := c.repairs(ctx, m, into); err != nil {
		return errors.Join(err, p.failure())
	}
	used, err := p.memory(resident)
	into.Memory = append(into.Memory, used)
	return err
}

func (c *cluster) repairs(ctx context.Context, m *marks, into *contenderResults) error {
	for pod := range podRepairs + 1 {
		took, err := m.time(ctx, podsPerVirtual, func() error { return c.setMark(ctx, pod, unmarked) })
		if err != nil {
			return err
		}
		// The first only shows that the contender has started.
		if pod == 0 {
			time.Sleep(2 * spacing)
			continue
		}
		into.OnePod = append(into.OnePod, took)
		time.Sleep(spacing / 10)
	}
	turn := func(ready corev1.ConditionStatus, count int) (float64, error) {
		defer time.Sleep(echoes)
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
