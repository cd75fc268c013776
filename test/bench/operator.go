package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// The ways to run the adapted peer.
const (
	cached        contender = "operator with its cache"
	asleep        contender = "operator asleep"
	cachedIndexed contender = "operator with its cache and its own index"
	asleepIndexed contender = "operator asleep, with its own index"
)

func (who contender) sleeps() bool      { return who == asleep || who == asleepIndexed }
func (who contender) hasOwnIndex() bool { return who == cachedIndexed || who == asleepIndexed }

// measureOperator runs one controller-runtime binary both ways, at every size.
func (c *cluster) measureOperator(ctx context.Context, into *sizeResults, o options) error {
	if c.operators == nil {
		progress("building and installing the adapted peer")
		installed, err := c.installOperators(ctx)
		if err != nil {
			return err
		}
		c.operators = installed
	}
	launches := []contender{asleep, asleep, asleep, cached}
	err := c.inTurns(ctx, o.rounds, launches, func(who contender, m *marks) error { return c.launchOperator(ctx, who, m, into.of(who)) })
	if err != nil {
		return err
	}
	warm := func(who contender, m *marks) error { return c.warmOperator(ctx, who, m, into.of(who)) }
	if err := c.inTurns(ctx, o.rounds, []contender{asleep, cached}, warm); err != nil {
		return err
	}
	err = c.inTurns(ctx, 1, []contender{asleepIndexed, cachedIndexed}, func(who contender, m *marks) error {
		return c.indexOperator(ctx, who, m, into.of(who))
	})
	if err != nil {
		return err
	}
	into.IdleSource, err = c.operators.idle.measureIdle(ctx)
	return err
}

// podEvent is what the source sends when a pod has lost its mark.
func podEvent(pod int) sources.Hint {
	return sources.Hint{Action: function.Update, Object: kube.Pods.Ref(offloaded, podName(failing, pod))}
}

// launchOperator times a start, when one pod of the failed node lacks its mark.
func (c *cluster) launchOperator(ctx context.Context, who contender, m *marks, into *contenderResults) error {
	p, err := c.operators.prepare(ctx, who)
	if err != nil {
		return err
	}
	defer p.end()
	took, err := c.timeLaunch(ctx, who, m, p)
	into.Launch = append(into.Launch, took)
	return err
}

func (c *cluster) timeLaunch(ctx context.Context, who contender, m *marks, p *process) (float64, error) {
	pod := c.nextPod()
	_, err := m.time(ctx, podsPerVirtual-1, func() error { return c.setMark(ctx, pod, unmarked) })
	if err != nil {
		return 0, err
	}
	if err := c.collectGarbage(ctx); err != nil {
		return 0, err
	}
	took, err := m.time(ctx, podsPerVirtual, func() error {
		if !who.sleeps() {
			return p.start()
		}
		if err := p.startListening(ctx); err != nil {
			return err
		}
		return p.send(ctx, podEvent(pod))
	})
	if err != nil {
		return 0, errors.Join(err, p.failure())
	}
	return took, nil
}

// warmOperator times repairs by a running process. Asleep, its events come from the
// quiet source, whose start has it sweep every pod first.
func (c *cluster) warmOperator(ctx context.Context, who contender, m *marks, into *contenderResults) error {
	p, err := c.operators.prepare(ctx, who)
	if err != nil {
		return err
	}
	defer p.end()
	if _, err := c.timeLaunch(ctx, who, m, p); err != nil {
		return err
	}
	if who.sleeps() {
		source, took, err := c.operators.one.startAndSweep(ctx, p)
		if err != nil {
			return errors.Join(err, p.failure())
		}
		defer source.stop()
		into.FirstSweep = append(into.FirstSweep, took)
	}
	for range podRepairs {
		time.Sleep(podEchoes)
		took, err := m.time(ctx, podsPerVirtual, func() error { return c.setMark(ctx, c.nextPod(), unmarked) })
		if err != nil {
			return errors.Join(err, p.failure())
		}
		into.OnePod = append(into.OnePod, took)
	}
	time.Sleep(podEchoes)
	return into.noteMemory(p)
}

// indexOperator times repairs that each need every pod of the cluster. It sends the events
// itself, since a sweep would read all those pods once for each virtual node.
func (c *cluster) indexOperator(ctx context.Context, who contender, m *marks, into *contenderResults) error {
	p, err := c.operators.prepare(ctx, who)
	if err != nil {
		return err
	}
	defer p.end()
	if _, err := c.timeLaunch(ctx, who, m, p); err != nil {
		return err
	}
	for range podRepairs / 2 {
		pod := c.nextPod()
		time.Sleep(spacing)
		took, err := m.time(ctx, podsPerVirtual, func() error {
			err := c.setMark(ctx, pod, unmarked)
			if err != nil || !who.sleeps() {
				return err
			}
			return p.send(ctx, podEvent(pod))
		})
		if err != nil {
			return errors.Join(err, p.failure())
		}
		into.OnePod = append(into.OnePod, took)
	}
	return into.noteMemory(p)
}

func (r *contenderResults) noteMemory(p *process) error {
	most, noPeak := p.memory(peak)
	used, err := p.memory(resident)
	r.BusyMemory, r.Memory = append(r.BusyMemory, most), append(r.Memory, used)
	return errors.Join(noPeak, err)
}

// startAndSweep starts the source for a function, and gives the milliseconds until that has swept.
func (c *cluster) startAndSweep(ctx context.Context, fn *process) (*process, float64, error) {
	before, err := c.recordOf(ctx, c.install.Selected[0].Name)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	source, err := c.startSource(ctx, fn.url())
	if err != nil {
		return nil, 0, err
	}
	err = await(ctx, "the sweep", func(ctx context.Context) (bool, error) {
		stored, err := c.recordOf(ctx, c.install.Selected[0].Name)
		return stored.LastSweep.After(before.LastSweep), err
	})
	if err != nil {
		source.stop()
		return nil, 0, err
	}
	return source, milliseconds(time.Since(began)), nil
}

// measureIdle gives the peak memory of a source whose functions are all at zero. It is all
// that they have running. A ping shows that it watches all that its function declared.
func (c *cluster) measureIdle(ctx context.Context) (float64, error) {
	var pinged sync.Map
	broker := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if e, err := runner.EventOf(request); err == nil && e.Type() == sources.PingType {
			pinged.Store(e.Extensions()[sources.FunctionExtension], true)
		}
	}))
	defer broker.Close()
	source, err := c.startSource(ctx, broker.URL)
	if err != nil {
		return 0, err
	}
	defer source.stop()
	for _, fn := range c.install.Selected {
		err := await(ctx, "the ping of "+fn.Name, func(context.Context) (bool, error) {
			_, heard := pinged.Load(fn.Name)
			return heard, nil
		})
		if err != nil {
			return 0, errors.Join(err, source.failure())
		}
	}
	return source.memory(peak)
}
