package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"lull.dev/lull/internal/runtime/record"
)

// Restless is the percentage of time at zero below which a function is said to seldom sleep.
const Restless = 60

// HowRarely is "never" or "seldom", for a share of time below [Restless].
func HowRarely(atZero float64) string {
	if atZero < 1 {
		return "never"
	}
	return "seldom"
}

// timerVisits takes each timer to be set again when it fires, as an operator's
// RequeueAfter usually is.
func timerVisits(timers record.Timers, period time.Duration) []Visit {
	var visits []Visit
	for _, timer := range timers {
		delay := delayOf(timer)
		if delay == 0 {
			continue
		}
		// Any shorter delay keeps a function just as awake.
		delay = max(delay, coldStart+decision+drain)
		first := Visit{At: timer.At.Sub(timers[0].At) % delay, Patience: timer.By.Sub(timer.At)}
		visits = append(visits, Every(delay, period, first)...)
	}
	return visits
}

// KeptAwakeBy says how an operator's timers alone keep it awake, or gives "".
func KeptAwakeBy(timers record.Timers, window time.Duration) string {
	atZero := AtZero(timerVisits(timers, Day), window, Day)
	if atZero >= Restless {
		return ""
	}
	timers = slices.DeleteFunc(slices.Clone(timers), func(timer record.Timer) bool { return delayOf(timer) == 0 })
	shortest := slices.MinFunc(timers, func(a, b record.Timer) int { return cmp.Compare(delayOf(a), delayOf(b)) })
	return fmt.Sprintf("%s sleeps while it keeps its timers: it asks to run %s again after %s, and each wake lasts %s",
		HowRarely(atZero), shortest.Key, max(delayOf(shortest).Round(time.Second), time.Second), WakeCost(window).Round(time.Second))
}

// delayOf is zero for a retry, which is not set again for ever.
func delayOf(timer record.Timer) time.Duration {
	if timer.IsFailing() {
		return 0
	}
	return timer.Delay()
}
