//go:build knative

package knative_test

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loneEvent is the most that one event may cost, in the life of a pod.
const loneEvent = 37 * time.Second

// each runs body for all subjects at once, so that their waits overlap.
func (c cluster) each(subjects []subject, body func(cluster, subject)) {
	var running sync.WaitGroup
	for _, s := range subjects {
		running.Go(func() { c.run(s.function, func(c cluster) { body(c, s) }) })
	}
	running.Wait()
}

// wakeFromZero holds turn until the repair, so that no two cold starts slow each other.
func (c cluster) wakeFromZero(s subject, turn *sync.Mutex) (changed, repaired time.Time) {
	c.t.Helper()
	c.awaitZero(s.function)
	turn.Lock()
	defer turn.Unlock()
	require.Empty(c.t, c.podsOf(s.function), "something else woke it")
	isRepaired := s.upset(c)
	changed = time.Now()
	return changed, c.await(s.function+" has repaired", isRepaired)
}

func repairsWithQuietSource(c cluster) {
	subjects := allFive(c)
	// With no retry, each request that fails is a dead letter, and wakes the sink.
	c.installFor(current(), "quiet", "delivery: {retry: 0}", subjects...)
	c.awaitFirstSweeps()
	c.run("from-zero", func(c cluster) { measureWakes(c, subjects) })
	c.run("at-scale-down", func(c cluster) { requestsAtScaleDown(c, subjects) })
	c.awaitHealth()
}

func measureWakes(c cluster, subjects []subject) {
	var (
		turn, results  sync.Mutex
		repairs, lives []time.Duration
		failed         int
	)
	c.awaitZero(sink)
	c.each(subjects, func(c cluster, s subject) {
		for range wakes {
			changed, repaired := c.wakeFromZero(s, &turn)
			c.awaitScaleDown(s.function)
			// The sink's pod would outlast this look.
			letters := len(c.podsOf(sink))
			gone := c.awaitZero(s.function)
			c.t.Logf("repaired after %.2f s, and no pod after %.1f s", repaired.Sub(changed).Seconds(), gone.Sub(changed).Seconds())
			results.Lock()
			repairs, lives, failed = append(repairs, repaired.Sub(changed)), append(lives, gone.Sub(changed)), failed+letters
			results.Unlock()
		}
	})
	require.NotEmpty(c.t, lives)
	c.reportSpread("from a change to its repair", repairs)
	c.reportSpread("from a change until the pod has gone", lives)
	c.report("%d of %d wakes saw a failed request", failed, len(lives))
	assert.Zero(c.t, failed)
	// A busy node only adds to it, so the shortest shows what lull's settings cost.
	assert.LessOrEqual(c.t, slices.Min(lives), loneEvent)
}

func (c cluster) reportSpread(what string, times []time.Duration) {
	c.t.Helper()
	slices.Sort(times)
	c.report("%s: median %.2f s of %d, from %.2f to %.2f", what, times[len(times)/2].Seconds(), len(times), times[0].Seconds(), times[len(times)-1].Seconds())
}

// requestsAtScaleDown spaces requests so that they arrive just before, as and after Knative takes the pod.
func requestsAtScaleDown(c cluster, subjects []subject) {
	const shortestGap, step, rounds = 6 * time.Second, 200 * time.Millisecond, 4
	gateway := c.forwardGateway(subjects[0].function)
	var (
		results      sync.Mutex
		sent, failed int
	)
	c.each(subjects, func(c cluster, s subject) {
		lane := slices.IndexFunc(subjects, func(other subject) bool { return other.function == s.function })
		for round := range rounds + 1 {
			if round > 0 {
				c.pause(shortestGap + step*time.Duration((round-1)*len(subjects)+lane))
			}
			status := c.ping(gateway, s.function)
			results.Lock()
			sent++
			if !assert.True(c.t, strings.HasPrefix(status, "2"), "a request got %s", status) {
				failed++
			}
			results.Unlock()
		}
	})
	c.report("%d of %d requests failed", failed, sent)
}

func repairsWithStockSources(c cluster) {
	subjects := allFive(c)
	c.installFor(current(), "stock", "", subjects...)
	c.awaitKnative()
	// An ApiServerSource says nothing of what it finds, so the first sweep is asked for.
	gateway := c.forwardGateway(subjects[0].function)
	var turn sync.Mutex
	c.each(subjects, func(c cluster, s subject) {
		require.Regexp(c.t, "^20", c.ping(gateway, s.function))
		changed, repaired := c.wakeFromZero(s, &turn)
		c.report("repaired from zero in %.2f s", repaired.Sub(changed).Seconds())
	})
}
