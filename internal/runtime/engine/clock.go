package engine

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// SystemClock is this machine's time.
type SystemClock struct{}

// Now is time.Now.
func (SystemClock) Now() time.Time { return time.Now() }

// Sleep waits for d, or until ctx ends.
func (SystemClock) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// clockTolerance is above the second to which a Date header is cut, so that a
// machine whose clock is right keeps its own, finer time.
const clockTolerance = 2 * time.Second

// ServerClock is the API server's time. Functions and commands go by it, so that
// a laptop or node whose clock is off takes no lock, and finds no timer or object due, early or late.
type ServerClock struct {
	SystemClock
	offset atomic.Int64
}

// Now is this machine's time until the server has answered.
func (c *ServerClock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Follow sets the clock by the Date of each answer that passes through next.
func (c *ServerClock) Follow(next http.RoundTripper) http.RoundTripper { return following{c, next} }

type following struct {
	clock *ServerClock
	next  http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (f following) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f following) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := f.clock.Now()
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	date, undated := http.ParseTime(response.Header.Get("Date"))
	if undated == nil && (sent.Sub(date) > clockTolerance || date.Sub(f.clock.Now()) > clockTolerance) {
		f.clock.offset.Store(int64(time.Until(date) + time.Second/2))
	}
	return response, nil
}
