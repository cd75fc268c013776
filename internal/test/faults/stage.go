package faults

import (
	"net/http"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

const (
	maxRedeliveries = 3
	maxSweeps       = 12
)

// stage is a world that the harness has taken over.
type stage struct {
	*rig.World
	subject Subject
	outside Outside
	start   objects

	mu sync.Mutex
	// writes are those that took effect, the record's aside.
	writes        []site
	recordWritten bool
}

func (s Subject) takeOver(w *rig.World) *stage {
	taken := &stage{World: w, subject: s, start: readObjects(w)}
	w.Start() // So that the world knows the function's kinds.
	if s.Outside != nil {
		taken.outside = s.Outside(w)
		taken.outside.Heal()
	}
	return taken
}

func (s *stage) spec() function.Spec {
	spec, err := s.Function.Configure(s.Settings)
	require.NoError(s, err)
	return spec
}

func (s *stage) noteWrite(at site) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.isRecord() {
		s.recordWritten = true
	} else {
		s.writes = append(s.writes, at)
	}
}

func (s *stage) written() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.writes)
}

func (s *stage) awaitVisibility() {
	if s.outside != nil {
		s.Clock.Advance(s.outside.Lag())
	}
}

func isRetryable(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// redeliver does as a Broker does, and returns the last status.
func (s *stage) redeliver(hint sources.Hint, status int) int {
	for try := 0; try < maxRedeliveries && isRetryable(status); try++ {
		s.awaitVisibility()
		status = s.deliver(hint, nil).status
	}
	return status
}

// settle sweeps until a sweep writes nothing, and counts those before it.
func (s *stage) settle() (sweeps int) {
	for ; sweeps < maxSweeps; sweeps++ {
		s.awaitVisibility()
		before, ping := s.written(), rig.Ping()
		if s.redeliver(ping, s.deliver(ping, nil).status); s.written() == before {
			return sweeps
		}
	}
	s.Fatalf("%d sweeps in a row wrote; the last write was %s", sweeps, s.writes[len(s.writes)-1])
	return sweeps
}

// within gives the next deliveries another deadline, until restore is called.
func (s *stage) within(deadline time.Duration) (restore func()) {
	usual := s.Timeout
	s.Timeout = deadline
	return func() { s.Timeout = usual }
}
