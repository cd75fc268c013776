package faults

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/sources"
)

const (
	maxRedeliveries = 3
	maxSweeps       = 12
)

// stage is a world that the harness has taken over.
type stage struct {
	*rig.World
	public  *functiontest.World
	subject Matrix
	start   objects
	began   time.Time
	// warm takes the deliveries. If it is nil, each has a new process.
	warm *rig.Warm
	// outwaitsBrake moves the clock on when a write is put off.
	outwaitsBrake bool
	// lockTaken is true from a write that takes the lock to one that frees it.
	lockTaken atomic.Bool
	// inputsChanged says that a fault has deleted or recreated an object.
	inputsChanged bool

	mu sync.Mutex
	// writes are those that took effect, the record's aside.
	writes        []write
	recordWritten bool
}

type write struct {
	site
	body []byte
}

func (s Matrix) takeOver(public *functiontest.World) *stage {
	w := rig.Of(public)
	w.Start() // So that the world knows the kinds of the present settings.
	taken := &stage{World: w, public: public, subject: s, start: readObjects(w), began: w.Clock.Now()}
	// A holder that the scenario has staged ends here, like its hooks.
	taken.expireLock()
	if w.Outside != nil {
		w.Outside.Heal()
	}
	return taken
}

// warmUp gives a history's deliveries to one process. The moves take no time, so
// that process's brake may mistake them for a fight.
func (s *stage) warmUp() { s.warm, s.outwaitsBrake = s.KeepWarm(), true }

func (s *stage) spec() function.Spec {
	spec, err := s.Function.Configure(s.Settings)
	require.NoError(s, err)
	return spec
}

func (s *stage) noteWrite(at site, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.purpose == takesLock || at.purpose == freesLock {
		s.lockTaken.Store(at.purpose == takesLock)
	}
	if at.isRecord() {
		// A retry changes nothing for the pass that a redelivery makes.
		s.recordWritten = s.recordWritten || at.purpose != storesRetry
	} else {
		s.writes = append(s.writes, write{at, body})
	}
}

// expireLock makes the lock [record.LockDuration] older. To move the clock as
// far would also age what the function judges, and no two runs would compare.
func (s *stage) expireLock() {
	stored, err := record.Read(s.Context(), s.Admin, rig.Namespace, s.Function.Name)
	require.NoError(s, err)
	if stored.Lock == nil {
		return
	}
	require.NoError(s, stored.Update(s.Context(), s.Admin, func(r *record.Record) {
		r.Lock = &record.Lock{Holder: stored.Lock.Holder, Renewed: stored.Lock.Renewed.Add(-record.LockDuration)}
	}))
}

func (s *stage) written() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.writes)
}

func (s *stage) awaitVisibility() {
	if s.Outside != nil {
		s.Clock.Advance(s.Outside.Lag())
	}
}

func isRetryable(status int) bool {
	return status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// hastenRetries makes them due, and leaves the clock alone as expireLock does.
func (s *stage) hastenRetries() {
	stored, err := record.Read(s.Context(), s.Admin, rig.Namespace, s.Function.Name)
	require.NoError(s, err)
	if stored.Lease == nil {
		return
	}
	require.NoError(s, stored.Update(s.Context(), s.Admin, func(r *record.Record) {
		for _, key := range r.Timers.Where(record.Timer.IsFailing).Keys() {
			r.Owe(key, s.Clock.Now())
		}
	}))
}

// redeliver does as a Broker does, or for a timer the quiet source, and returns the last status.
func (s *stage) redeliver(hint sources.Hint, status int) int {
	for try := 0; try < maxRedeliveries && isRetryable(status); try++ {
		s.awaitVisibility()
		if hint.Timer {
			s.hastenRetries()
		}
		status = s.deliver(hint, nil).status
	}
	return status
}

// send delivers an event without a fault, and again while it asks for that.
func (s *stage) send(hint sources.Hint) { s.redeliver(hint, s.deliver(hint, nil).status) }

// settle sweeps until a sweep writes nothing, and counts those before it.
func (s *stage) settle() (sweeps int) {
	for ; sweeps < maxSweeps; sweeps++ {
		s.awaitVisibility()
		before, ping := s.written(), rig.Ping()
		s.send(ping)
		if s.written() == before {
			return sweeps
		}
	}
	s.Fatalf("%d sweeps in a row wrote, the last time %q. The function must write nothing once all is as it should be.",
		sweeps, s.writes[len(s.writes)-1].call())
	return sweeps
}

// within gives the next deliveries another deadline, until restore is called.
func (s *stage) within(deadline time.Duration) (restore func()) {
	usual := s.Timeout
	s.Timeout = deadline
	return func() { s.Timeout = usual }
}
