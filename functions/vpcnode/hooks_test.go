package vpcnode

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/sources"
)

// beforeEC2 runs action once, before the next call of a kind takes effect.
func beforeEC2(w *functiontest.World, name string, action func()) {
	var ran atomic.Bool
	ec2Of(w).Intercept(name, func(_ context.Context, _ ec2sim.Call, next func() error) error {
		if !ran.Swap(true) {
			action()
		}
		return next()
	})
	w.Cleanup(func() { require.True(w, ran.Load(), "the function never called %s", name) })
}

// sendFaulty counts the calls to both servers, and loses the reply to the nth.
// If the process dies there, no later call arrives.
func sendFaulty(w *functiontest.World, hint sources.Hint, n int, dies bool) (reached bool) {
	var calls atomic.Int64
	fate := func() (arrives, answered bool) {
		count := int(calls.Add(1))
		dead := dies && count > n
		return !dead, !dead && count != n
	}
	rig.Of(w).Intercept(rig.Call{}, func(_ *http.Request, call rig.Call, next rig.Next) (*http.Response, error) {
		if call.Resource == "leases" { // Read beside the others, so it has no place in their order.
			return next()
		}
		arrives, answered := fate()
		if arrives {
			response, err := next()
			if answered || err != nil {
				return response, err
			}
			response.Body.Close()
		}
		return nil, ec2sim.ErrNoReply
	})
	defer w.Heal()
	defer ec2Of(w).Intercept("", func(_ context.Context, _ ec2sim.Call, next func() error) error {
		if arrives, answered := fate(); arrives {
			if err := next(); answered {
				return err
			}
		}
		return ec2sim.ErrNoReply
	})()
	rig.Of(w).Send(hint)
	return int(calls.Load()) >= n
}
