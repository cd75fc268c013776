package rig

import (
	"context"
	"time"
)

// Outside is a server beside Kubernetes, such as a cloud's. The fault matrix
// puts faults into the calls to a world's, and compares its state.
type Outside interface {
	// Intercept passes every call through gate until remove is called.
	Intercept(gate Gate) (remove func())
	// Heal lifts the faults that a scenario has staged.
	Heal()
	// State describes each thing by a name that is the same in every run.
	State() map[string]string
	// Remove deletes what a call's Name names, as another actor would.
	Remove(name string)
	// Lag is how long a write can stay unseen.
	Lag() time.Duration
}

// Gate decides the fate of a call. perform sends it to the server, and reports
// whether it succeeded.
type Gate func(ctx context.Context, call Call, perform func() bool) Reply

// Reply is what the caller gets: one of the constants, or an HTTP status.
type Reply int

const (
	// Answer is whatever the server said.
	Answer Reply = 0
	// Silence is a broken connection.
	Silence Reply = -1
)
