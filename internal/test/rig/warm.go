package rig

import (
	"fmt"

	"lull.dev/lull/sources"
)

// Warm is a copy of the function that stays up between deliveries, and so
// remembers them. As in a cluster, a new setting, mode or revision replaces it.
type Warm struct {
	world   *World
	process *Process
	// startedWith describes the world's settings at the start of the process.
	startedWith string
}

// KeepWarm gives a copy that starts with its first delivery.
func (w *World) KeepWarm() *Warm { return &Warm{world: w} }

// Send delivers an event, and gives that delivery's calls alone. They go to
// intercept as in [World.StartThrough], or if it is nil to the world's hooks.
func (k *Warm) Send(hint sources.Hint, intercept Interceptor) Outcome {
	w := k.world
	if settings := fmt.Sprint(w.Settings, w.Mode, w.Revision, w.Timeout); k.process == nil || settings != k.startedWith {
		k.process, k.startedWith = w.Start(), settings
	}
	tap := k.process.tap
	tap.mu.Lock()
	tap.through, tap.calls = intercept, nil
	tap.mu.Unlock()
	tap.disturbed.Store(false)
	tap.bytesRead.Store(0)
	return k.process.Send(hint)
}

// Kill leaves the next delivery to a new process.
func (k *Warm) Kill() { k.process = nil }
