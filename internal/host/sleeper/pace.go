package sleeper

import (
	"fmt"
	"time"

	"lull.dev/lull/internal/runtime/service"
)

const (
	// LeastSleep is about what a wake costs of a pod on Knative, so no sleep is shorter.
	LeastSleep = 45 * time.Second
	// Lead is how long before a timer the operator is woken, beyond its own start. It is for the cold start.
	Lead = 10 * time.Second
	// Settle is how long an operator must do nothing.
	Settle = 2 * time.Second
	// SilentSettle is the same for one whose reconciles cannot be seen.
	SilentSettle = 10 * time.Second

	// holdRequest is within an invocation's deadline. keepAwake is how soon the source is asked for the next.
	holdRequest = 20 * time.Second
	keepAwake   = 5 * time.Second

	// The lock has the times of a leader's Lease: it is renewed often, its holder stops
	// the operator if that has failed for a while, and only later may another take it.
	lockRenewal  = 5 * time.Second
	lockDeadline = 10 * time.Second
	lockDuration = 15 * time.Second
	lockPoll     = 100 * time.Millisecond

	// lookEvery is how often a pause, the declaration and the Deployment's pods are read. callTimeout bounds that.
	lookEvery   = time.Second
	callTimeout = 3 * time.Second
	// stopGrace is what Kubebuilder's Deployment gives.
	stopGrace = 10 * time.Second
	// drain is how long a pod that is ending waits for rest. With stopGrace it fits in the grace that Knative gives.
	drain = 15 * time.Second

	// handlersAdded is how long after its last first call a program has added its handlers, if it does not say.
	handlersAdded = 300 * time.Millisecond
	// mostHeld bounds how long changes are held for a controller that does not start.
	mostHeld = 5 * time.Second
	// reaction is how long a change takes to become a reconcile.
	reaction = 100 * time.Millisecond
)

// pace is the times that decide when an operator sleeps.
type pace struct {
	leastSleep, lead, settle, silentSettle time.Duration
	// firstRun is the least that a revision's first run lasts, since it may start controllers late.
	// Those of an earlier run are awaited for lateStart.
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
