package quiet

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

// simulation runs an outbox with the default limits, on a clock of its own.
type simulation struct {
	*outbox
	start, now time.Time
	// answer is the sink's. errHangs stands for no answer.
	answer func(sources.Hint) error
	sent   []sentHint
}

type sentHint struct {
	sources.Hint
	at time.Duration
}

var errHangs = errors.New("no answer")

func simulate() *simulation {
	start := time.Now()
	return &simulation{
		outbox: newOutbox(defaultLimits(), false, slog.New(slog.DiscardHandler), nil),
		start:  start, now: start, answer: func(sources.Hint) error { return nil },
	}
}

// runFor wakes only at the times that the outbox asks for.
func (s *simulation) runFor(length time.Duration) {
	end := s.now.Add(length)
	for {
		deliveries, next := s.step(s.now)
		ended := false
		for _, d := range deliveries {
			s.sent = append(s.sent, sentHint{d.hint, s.now.Sub(s.start)})
			if err := s.answer(d.hint); !errors.Is(err, errHangs) {
				s.finish(s.now, d, err)
				ended = true
			}
		}
		switch {
		case ended:
		case next.IsZero() || next.After(end):
			s.now = end
			return
		default:
			s.now = next
		}
	}
}

func (s *simulation) times() (times []time.Duration) {
	for _, hint := range s.sent {
		times = append(times, hint.at)
	}
	return times
}

func (s *simulation) timer(key string, delay time.Duration) record.Timer {
	return record.Timer{Key: key, At: s.now.Add(delay), By: s.now.Add(delay + delay/10)}
}

func podHint(name, node string) sources.Hint {
	hint := sources.Hint{Action: function.Add, Object: kube.Pods.Ref("shop", name)}
	if node != "" {
		hint.Body = fmt.Appendf(nil, `{"spec":{"nodeName":%q}}`, node)
	}
	return hint
}

func TestABurstIsItsFirstEventAndOneForTheRest(t *testing.T) {
	s := simulate()
	for i := range 110 {
		s.wakeFor(s.now, podHint(fmt.Sprint("p", i), "n1"))
		s.runFor(10 * time.Millisecond)
	}
	s.runFor(time.Hour)
	require.Equal(t, []time.Duration{0, 2090 * time.Millisecond}, s.times())
	require.Len(t, s.sent[1].Split(), 109)
}

func TestABurstThatNeverEndsIsStillSent(t *testing.T) {
	s := simulate()
	for range 100 {
		s.wakeFor(s.now, podHint("web", ""))
		s.runFor(100 * time.Millisecond)
	}
	require.Equal(t, []time.Duration{0, 4100 * time.Millisecond, 8100 * time.Millisecond}, s.times())
}

func TestEventsThatAreNoBurstAreNotDelayed(t *testing.T) {
	s := simulate()
	for range 3 {
		s.wakeFor(s.now, podHint("web", ""))
		s.runFor(time.Second)
	}
	require.Equal(t, []time.Duration{0, time.Second, 2 * time.Second}, s.times())
}

func TestAFreshKeyIsSentWithinThreeSeconds(t *testing.T) {
	for _, trouble := range []error{errHangs, errors.New("refused"), retryAfter(time.Minute)} {
		for _, keys := range []int{20, 120} {
			s := simulate()
			s.answer = func(sources.Hint) error { return trouble }
			for i := range keys {
				s.wakeFor(s.now, podHint(fmt.Sprint("p", i), ""))
			}
			s.runFor(time.Millisecond)
			s.wakeFor(s.now, podHint("fresh", ""))
			s.runFor(3 * time.Second)
			tried := map[string]bool{}
			for _, hint := range s.sent {
				tried[hint.Object.Name] = true
			}
			require.True(t, tried["fresh"], "behind %d keys with %v", keys, trouble)
		}
	}
}

func TestSendsAtOnceAreBounded(t *testing.T) {
	s := simulate()
	s.answer = func(sources.Hint) error { return errHangs }
	for i := range 500 {
		s.wakeFor(s.now, podHint(fmt.Sprint("p", i), ""))
	}
	s.runFor(time.Minute)
	require.Len(t, s.sent, 128)
}

type retryAfter time.Duration

func (retryAfter) Error() string               { return "429" }
func (r retryAfter) RetryAfter() time.Duration { return time.Duration(r) }

func TestRetryAfterIsHeededUpToItsCap(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, 24 * time.Hour: 5 * time.Minute} {
		s := simulate()
		s.answer = func(sources.Hint) error { return fmt.Errorf("send: %w", retryAfter(asked)) }
		s.wakeFor(s.now, podHint("web", ""))
		s.runFor(time.Second)
		s.wakeFor(s.now, podHint("web", ""))
		s.runFor(want)
		require.Equal(t, []time.Duration{0, want}, s.times())
	}
}

func TestARefusedEventKeepsItsObjectsWhenNewsMergesIntoIt(t *testing.T) {
	s := simulate()
	s.answer = func(sources.Hint) error { return errors.New("refused") }
	for _, name := range []string{"a", "b", "a", "c"} {
		s.wakeFor(s.now, podHint(name, "n1"))
		s.runFor(time.Second)
	}
	require.Len(t, s.sent[len(s.sent)-1].Split(), 3)
}

func TestTimersShareAWakeWithinTheirSlack(t *testing.T) {
	s := simulate()
	s.answer = func(sources.Hint) error {
		s.wakes.noteTimers(s.now, s.wakes.timers[len(s.wakes.timers.Due(s.now)):])
		return nil
	}
	s.wakes.timers = record.Timers{
		s.timer("a", 100*time.Minute), s.timer("b", 105*time.Minute),
		s.timer("due while awake", 110*time.Minute+15*time.Second), s.timer("not in the same wake", 110*time.Minute+30*time.Second),
	}
	s.runFor(24 * time.Hour)
	require.Equal(t, []time.Duration{110 * time.Minute, 110*time.Minute + 15*time.Second, 121*time.Minute + 33*time.Second}, s.times())
}

func TestADueTimerGoesWithAnotherWake(t *testing.T) {
	s := simulate()
	s.wakes.timers = record.Timers{s.timer("a", 100*time.Minute)}
	s.runFor(101 * time.Minute)
	s.wakeFor(s.now, podHint("web", ""))
	s.runFor(time.Second)
	require.Equal(t, []time.Duration{101 * time.Minute, 101 * time.Minute}, s.times())
}

func TestATimerThatStandsIsSentEverMoreSeldomAndHoldsUpNoNewOne(t *testing.T) {
	s := simulate()
	s.wakes.timers = record.Timers{s.timer("stuck", 0)}
	s.runFor(time.Hour)
	times := s.times()
	require.Equal(t, 3*time.Second, times[1])
	last, before := times[len(times)-1], times[len(times)-2]
	require.Equal(t, before/10, last-before)

	s.sent = nil
	s.wakes.timers = append(s.wakes.timers, s.timer("new", 10*time.Second))
	s.runFor(11 * time.Second)
	require.NotEmpty(t, s.sent)
}

func TestTooManyPatientEventsBecomeOnePingAtTheirTime(t *testing.T) {
	s := simulate()
	for i := range 2000 {
		s.patient.hold(s.limits, podHint(fmt.Sprint("p", i), fmt.Sprint("n", i)), s.now.Add(time.Hour))
		s.runFor(time.Second)
	}
	require.Empty(t, s.patient.hints)
	s.runFor(24 * time.Hour)
	require.Equal(t, []time.Duration{time.Hour}, s.times())
	require.True(t, s.sent[0].Sweep)
}

func TestSweepsAndPatientEventsDoNotKeepEachOtherGoing(t *testing.T) {
	s := simulate()
	for range 10 {
		for i := range 100 {
			s.patient.hold(s.limits, podHint(fmt.Sprint("p", i), ""), s.now.Add(time.Hour))
		}
		s.takeRecord(s.now, leaseRecord{lastSweep: s.now})
		s.runFor(30 * time.Second)
	}
	require.Equal(t, []time.Duration{0}, s.times())
}

func TestARevisionIsWokenWithinSecondsUntilItsRolloutHasFailed(t *testing.T) {
	s := simulate()
	s.declare("new")
	s.runFor(time.Minute)
	require.Empty(t, s.sent, "the watches must stand first")
	s.wakeFor(s.now, sources.Hint{Sweep: true})
	s.runFor(rolloutDeadline)
	for i, at := range s.times()[1:] {
		require.LessOrEqual(t, at-s.sent[i].at, 4*time.Second)
	}
	s.runFor(24 * time.Hour)
	s.sent = nil
	s.runFor(time.Hour)
	require.Len(t, s.sent, 8, "a wake and the ping, each every 15 minutes")

	s.answer = s.receipt
	s.takeRecord(s.now, leaseRecord{sweptBy: "new"})
	s.sent = nil
	s.runFor(24 * time.Hour)
	require.Len(t, s.sent, 1)
}

// receipt is the answer of a Broker whose function has taken the event on.
func (s *simulation) receipt(hint sources.Hint) error {
	s.queue.confirm([]string{hint.ID})
	return nil
}

func simulateRevision() *simulation {
	s := simulate()
	s.declare("r")
	s.takeRecord(s.now, leaseRecord{sweptBy: "r"})
	return s
}

func TestAnEventIsSentUntilItHasAReceiptWhateverTheBrokerAnswers(t *testing.T) {
	for _, answer := range []error{nil, errHangs} {
		s := simulateRevision()
		s.answer = func(sources.Hint) error { return answer }
		s.wakeFor(s.now, podHint("web", ""))
		s.runFor(48 * time.Hour)
		for i, sent := range s.sent[1:] {
			require.Equal(t, s.sent[0].ID, sent.ID)
			require.Equal(t, min(max(30*time.Second, s.sent[i].at/10), 15*time.Minute), sent.at-s.sent[i].at)
		}
		require.Greater(t, s.sent[len(s.sent)-1].at, 47*time.Hour)
		require.LessOrEqual(t, s.queue.lingering, 1, "only the first try is left to the Broker")

		s.answer = s.receipt
		s.runFor(time.Hour)
		require.Empty(t, s.queue.items)
	}
}

func TestAnEventThatTheBrokerIsRetryingHoldsUpNoNewsOnceItHasAReceipt(t *testing.T) {
	s := simulateRevision()
	s.answer = func(hint sources.Hint) error { return errors.Join(s.receipt(hint), errHangs) }
	for range 2 {
		s.wakeFor(s.now, podHint("web", ""))
		s.runFor(2 * time.Second)
	}
	require.Equal(t, []time.Duration{0, 2 * time.Second}, s.times())
}

func TestAWakeThatTheBrokerIsRetryingMakesNoTimerLate(t *testing.T) {
	s := simulate()
	s.answer = func(sources.Hint) error { return errHangs }
	s.wakes.timers = record.Timers{s.timer("fails", 0), record.NewTimer("next", s.now, s.now.Add(time.Second).Truncate(time.Second))}
	s.runFor(time.Second + s.limits.wakeGap)
	require.Len(t, s.sent, 2)
}
