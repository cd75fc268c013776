package service

import (
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// idleAfter outlasts the gaps within a burst of events.
const idleAfter = time.Second

// releaseWhenIdle gives memory back to the system once events have stopped. A
// pod outlives its last event by most of a minute, and Go would keep the heap
// for longer than that.
func releaseWhenIdle(next http.Handler) http.Handler {
	return whenIdle(next, idleAfter, debug.FreeOSMemory)
}

func whenIdle(next http.Handler, after time.Duration, do func()) http.Handler {
	var inProgress atomic.Int64
	doIfIdle := func() {
		if inProgress.Load() == 0 {
			do()
		}
	}
	timer := time.AfterFunc(after, doIfIdle)
	timer.Stop()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Probes never stop.
		if r.Method == http.MethodPost {
			inProgress.Add(1)
			defer timer.Reset(after)
			defer inProgress.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}
