package forecast

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPodTime(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	patient := func(at time.Duration) Visit { return Visit{At: at, Busy: s, Patience: time.Hour} }
	for name, test := range map[string]struct {
		visits []Visit
		wanted time.Duration
	}{
		"a lone event costs the start, the window, the decision and the drain": {[]Visit{{At: 100 * s}}, 39500 * ms},

		"the window begins when the work ends":         {[]Visit{{At: 100 * s, Busy: 5 * s}}, 44500 * ms},
		"events far apart add up, in any order":        {[]Visit{{At: 500 * s}, {At: 100 * s}}, 79000 * ms},
		"an event during the start waits for it":       {[]Visit{{At: 100 * s}, {At: 101 * s}}, 39500 * ms},
		"an event within the window needs no start":    {[]Visit{{At: 100 * s}, {At: 110 * s}}, 48100 * ms},
		"an event during the drain starts another pod": {[]Visit{{At: 100 * s}, {At: 130 * s}}, 69500 * ms},
		"the period ends":                              {[]Visit{{At: Day - 7*s}, {At: Day + s}}, 7 * s},
		"patient events share a wake":                  {[]Visit{patient(0), patient(1000 * s), patient(2000 * s)}, 42500 * ms},
		"a patient event goes with the next wake":      {[]Visit{patient(0), {At: 1000 * s}}, 40500 * ms},
		"patience runs from the oldest event":          {[]Visit{patient(0), patient(3000 * s), patient(4000 * s)}, 82000 * ms},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.wanted, podTime(test.visits, 10*s, Day)) })
	}
	require.Equal(t, 39500*ms, WakeCost(10*s))
}
