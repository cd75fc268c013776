package rig

import (
	"context"
	"sync"
	"time"
)

// Clock stands still until it is moved or slept on. It starts at the real time
// of its first use, so that what was created before then is not from the future.
type Clock struct {
	mu           sync.Mutex
	started, now time.Time
}

func (c *Clock) lock() {
	c.mu.Lock()
	if c.now.IsZero() {
		c.started = time.Now().Truncate(time.Second)
		c.now = c.started
	}
}

// Now is the clock's time.
func (c *Clock) Now() time.Time {
	c.lock()
	defer c.mu.Unlock()
	return c.now
}

// StartAt gives a clock that has not been used its first time. Zero leaves that open.
func (c *Clock) StartAt(start time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.started, c.now = start, start
}

// Started is the clock's first time.
func (c *Clock) Started() time.Time {
	c.lock()
	defer c.mu.Unlock()
	return c.started
}

// Set moves the clock to now.
func (c *Clock) Set(now time.Time) {
	c.lock()
	defer c.mu.Unlock()
	c.now = now
}

// Advance moves the clock on.
func (c *Clock) Advance(d time.Duration) {
	c.lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// Sleep moves the clock on, and returns at once.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	c.Advance(d)
	return ctx.Err()
}
