package relay

import "time"

// times are the relay's waits, which tests shorten.
type times struct {
	// hello bounds the wait for a TLS hello, and retry is the pause between tries to reach an operator.
	hello, retry time.Duration
	// A connection with no call is closed after idle, or after quiet if one of its ends is about to stop.
	idle, quiet time.Duration
	// check is how often the EndpointSlices are read.
	check time.Duration
	// handover bounds an ending pod's wait for the next. With settle and [lastCalls], it is within the pod's grace of 30 s.
	handover time.Duration
	// settle is for kube-proxy and the API server to see a changed EndpointSlice.
	settle time.Duration
}

var defaultTimes = times{
	hello: 5 * time.Second, retry: 100 * time.Millisecond, idle: 5 * time.Second, quiet: 250 * time.Millisecond,
	check: 10 * time.Second, handover: 21 * time.Second, settle: 3 * time.Second,
}
