package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/sources"
)

const idleOperators, burstObjects = 20, 2000

// operatorResults are of one binary, the default peer, run both ways.
type operatorResults struct {
	Asleep, Plain operatorRuns
	// The bursts are measured at the smallest size.
	AsleepBurst, PlainBurst burst
	// Wake is from a change until the operator has been stopped. Window and SweepEvery are as installed.
	Wake               samples
	Window, SweepEvery time.Duration
	// IdleSource is the memory of a source whose operators are all at zero.
	IdleSource float64
}

type operatorRuns struct{ FirstWrite, Memory, ListBytes, ListCPU samples }

func (r *operatorRuns) add(took, memory float64, used meter) {
	r.FirstWrite, r.Memory = append(r.FirstWrite, took), append(r.Memory, memory)
	r.ListBytes, r.ListCPU = append(r.ListBytes, used.sent), append(r.ListCPU, used.cpu)
}

type burst struct{ Took, Calls, Stored samples }

func (c *cluster) measureOperator(ctx context.Context, size *sizeResults, o options) error {
	if err := c.buildPeer(ctx); err != nil {
		return err
	}
	one, err := c.withOperators(ctx, "marker", 1)
	if err != nil {
		return err
	}
	into := &operatorResults{Window: one.install.Selected[0].IdleWindow, SweepEvery: one.install.Selected[0].SweepEvery}
	size.Operator = into
	err = c.inTurns(ctx, o.rounds, []contender{defaultPeer}, func(_ contender, m *marks) error {
		if err := c.startOperator(ctx, one, m, &into.Plain); err != nil {
			return err
		}
		return c.wakeOperator(ctx, one, m, into)
	})
	if err != nil {
		return err
	}
	if into.IdleSource, err = c.measureIdle(ctx, one); err != nil || c.nodes != fewNodes {
		return err
	}
	return c.measureBursts(ctx, into, o.closeRounds())
}

// startOperator times a plain start, when one pod of the failed node lacks its mark.
func (c *cluster) startOperator(ctx context.Context, one *cluster, m *marks, into *operatorRuns) error {
	p, err := one.prepareOperator(ctx, false)
	if err != nil {
		return err
	}
	defer p.stop()
	if _, err := m.time(ctx, podsPerVirtual-1, func() error { return c.setMark(ctx, c.nextPod(), unmarked) }); err != nil {
		return err
	}
	var took float64
	used, err := c.metered(ctx, func() (err error) {
		took, err = m.time(ctx, podsPerVirtual, p.start)
		return err
	})
	if err != nil {
		return errors.Join(err, p.failure())
	}
	memory, err := p.memory(resident)
	into.add(took, memory, used)
	return err
}

// wakeOperator times the same repair from the change itself, with only the source running.
func (c *cluster) wakeOperator(ctx context.Context, one *cluster, m *marks, into *operatorResults) error {
	s, err := one.startAsleep(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	var began time.Time
	var took float64
	used, err := c.metered(ctx, func() (err error) {
		began = time.Now()
		took, err = m.time(ctx, podsPerVirtual, func() error { return c.setMark(ctx, c.nextPod(), unmarked) })
		return err
	})
	if err != nil {
		return errors.Join(err, s.pod.failure())
	}
	memory, err := s.memory()
	into.Asleep.add(took, memory, used)
	err = errors.Join(err, s.awaitZero(ctx, began))
	into.Wake = append(into.Wake, milliseconds(time.Since(began)))
	return err
}

// measureIdle gives the peak memory of a source whose operators are all at zero, which is all that they
// have running. Each has the record that one left. A change that wakes them all shows that it follows them.
func (c *cluster) measureIdle(ctx context.Context, one *cluster) (float64, error) {
	idle, err := c.withOperators(ctx, "idle", idleOperators)
	if err != nil {
		return 0, err
	}
	model, err := one.recordOf(ctx, one.install.Selected[0].Name)
	if err != nil {
		return 0, err
	}
	for _, fn := range idle.install.Selected {
		stored, err := idle.recordOf(ctx, fn.Name)
		if err == nil {
			err = stored.Update(ctx, c.admin, func(r *record.Record) { r.Operator = model.Operator })
		}
		if err != nil {
			return 0, err
		}
	}
	var woken sync.Map
	broker := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if e, err := runner.EventOf(request); err == nil && e.Type() != sources.PingType {
			woken.Store(e.Extensions()[sources.FunctionExtension], true)
		}
	}))
	defer broker.Close()
	source, err := idle.startSource(ctx, broker.URL)
	if err != nil {
		return 0, err
	}
	defer source.stop()
	err = c.heartbeat(ctx, failing)
	for _, fn := range idle.install.Selected {
		if err == nil {
			err = await(ctx, "the wake of "+fn.Name, func(context.Context) (bool, error) {
				_, heard := woken.Load(fn.Name)
				return heard, nil
			})
		}
	}
	if err != nil {
		return 0, errors.Join(err, source.failure())
	}
	return source.memory(peak)
}

// measureBursts compares a peer that is already running with one that is at zero.
func (c *cluster) measureBursts(ctx context.Context, into *operatorResults, rounds int) error {
	one, err := c.withOperators(ctx, "stamper", 1)
	if err != nil {
		return err
	}
	plainly := func() error {
		p, err := one.prepareOperator(ctx, false, "-stamps")
		if err != nil {
			return err
		}
		defer p.stop()
		if err := p.start(); err != nil {
			return err
		}
		// One object shows that it has started.
		if _, err := c.haveStamped(ctx, 1); err != nil {
			return errors.Join(err, p.failure())
		}
		return c.timeBurst(ctx, &into.PlainBurst, func() error { return nil })
	}
	asleep := func() error {
		s, err := one.startAsleep(ctx, "-stamps")
		if err != nil {
			return err
		}
		defer s.stop()
		began := time.Now()
		return c.timeBurst(ctx, &into.AsleepBurst, func() error { return s.awaitZero(ctx, began) })
	}
	for range rounds {
		for _, run := range []func() error{plainly, asleep} {
			// The other parts need the cluster as it was, even after a failure.
			err := errors.Join(run(), c.core.ConfigMaps(shop).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "stamped"}))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// timeBurst counts calls and bytes until rest returns. The calls leave out the creates.
func (c *cluster) timeBurst(ctx context.Context, into *burst, rest func() error) error {
	used, err := c.metered(ctx, func() error {
		took, err := c.haveStamped(ctx, burstObjects)
		if into.Took = append(into.Took, took); err != nil {
			return err
		}
		return rest()
	})
	into.Calls, into.Stored = append(into.Calls, used.calls-burstObjects), append(into.Stored, used.stored)
	return err
}

// haveStamped makes ConfigMaps, and gives the milliseconds until the peer has labelled them all.
func (c *cluster) haveStamped(ctx context.Context, objects int) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	maps, batch := c.core.ConfigMaps(shop), fmt.Sprint(c.ticks.Add(1))
	stamped, err := maps.Watch(ctx, metav1.ListOptions{LabelSelector: "stamped=true,batch=" + batch})
	if err != nil {
		return 0, err
	}
	defer stamped.Stop()
	began, created := time.Now(), make(chan error, 1)
	go func() {
		created <- inParallel(ctx, 0, objects, func(ctx context.Context, i int) error {
			named := metav1.ObjectMeta{Name: fmt.Sprint("new-", batch, "-", i), Labels: map[string]string{"stamped": "false", "batch": batch}}
			_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: named}, metav1.CreateOptions{})
			return err
		})
	}()
	for done := range objects {
		if event := <-stamped.ResultChan(); event.Type != watch.Added {
			return 0, errors.Join(fmt.Errorf("the peer has stamped only %d of %d objects", done, objects), <-created)
		}
	}
	return milliseconds(time.Since(began)), <-created
}
