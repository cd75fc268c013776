package sleeper

import (
	"fmt"
	"time"

	"lull.dev/lull/internal/runtime/service"
)

const (
	// LeastSleep is the shortest sleep that saves anything, since a wake keeps a pod on Knative for about this long.
	LeastSleep = 45 * time.Second
	// Lead allows for a cold start: an operator is woken this long before a timer, plus the time that it takes to start.
	Lead = 10 * time.Second
	// Settle is how long an operator must do nothing to count as idle.
	Settle = 2 * time.Second
	// SilentSettle is the same for one whose reconciles cannot be seen.
	SilentSettle = 10 * time.Second

	// holdRequest is how long an event's request is held open, which is within an invocation's deadline. keepAwake is how soon after
	// an event the source must send the next, so that Knative keeps the pod.
	holdRequest = 20 * time.Second
	keepAwake   = 5 * time.Second

	// The lock has the times of a leader's Lease: it is renewed often, its holder stops
	// the operator if that has failed for a while, and only later may another take it.
	lockRenewal  = 5 * time.Second
	lockDeadline = 10 * time.Second
	lockDuration = 15 * time.Second
	lockPoll     = 100 * time.Millisecond

	// ordersEvery is how often a pause, the declaration and the Deployment's pods are read. callTimeout bounds that.
	ordersEvery = time.Second
	callTimeout = 3 * time.Second
	// stopGrace is what Kubebuilder's Deployment gives.
	stopGrace = 10 * time.Second
	// drain is how long a pod that is ending waits for reconciles to finish. With stopGrace it fits in the grace that Knative gives.
	drain = 15 * time.Second

	// handlersAdded is how long an operator must be quiet before its event handlers are taken to be registered, if its log does not
	// say.
	handlersAdded = 300 * time.Millisecond
	// maxHold bounds how long changes are held for a controller that does not start.
	maxHold = 5 * time.Second
	// reaction is how long a change takes to become a reconcile.
	reaction = 100 * time.Millisecond
)

// pace is the times that decide when an operator sleeps.
type pace struct {
	leastSleep, lead, settle, silentSettle time.Duration
	// firstRun is the least time that a revision's first run lasts, since an operator may start controllers late.
	firstRun, lateStart time.Duration
}

func paceOf(leastSleep string) (pace, error) {
	share := 1.0
	if leastSleep != "" {
		least, err := time.ParseDuration(leastSleep)
		if err != nil || least <= 0 {
			return pace{}, fmt.Errorf("%s is %.60q: set it to a duration such as 5s", service.LeastSleepVariable, leastSleep)
		}
		share = float64(least) / float64(LeastSleep)
	}
	scaled := func(d time.Duration) time.Duration { return max(time.Duration(share*float64(d)), handlersAdded) }
	return pace{
		leastSleep: scaled(LeastSleep), lead: scaled(Lead), settle: scaled(Settle), silentSettle: scaled(SilentSettle),
		firstRun: scaled(5 * time.Second), lateStart: scaled(2 * time.Minute),
	}, nil
}
