package child

import "time"

// AllGroups stands, on Linux, for every process in sight but this one.
const AllGroups = 0

// Usage is what a group of processes is doing.
type Usage struct {
	// CPU is the processor time so far, with that of the children that they have reaped.
	CPU time.Duration
	// Runnable means that a thread has a processor, or waits for one.
	Runnable bool
}
