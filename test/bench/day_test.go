package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/config"
)

func TestPodTime(t *testing.T) {
	const s = time.Second
	for name, test := range map[string]struct {
		visits []visit
		wanted time.Duration
	}{
		"a lone event costs the start, the window, the decision and the drain": {[]visit{{at: 100 * s}}, 52 * s},
		"the window begins when the work ends":                                 {[]visit{{100 * s, 5 * s}}, 57 * s},
		"events far apart add up, in any order":                                {[]visit{{at: 500 * s}, {at: 100 * s}}, 104 * s},
		"an event during the start waits for it":                               {[]visit{{at: 100 * s}, {at: 101 * s}}, 52 * s},
		"an event within the window needs no start":                            {[]visit{{at: 100 * s}, {at: 110 * s}}, 59 * s},
		"an event during the drain starts another pod":                         {[]visit{{at: 100 * s}, {at: 130 * s}}, 82 * s},
		"the day ends": {[]visit{{at: day - 7*s}}, 7 * s},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, test.wanted, podTime(test.visits, 10*s)) })
	}
}

func TestOnlyTheSourceThatReportsAnActivityKeepsAFunctionAwake(t *testing.T) {
	d := dayResults{Activities: []activity{{
		Name: "heartbeat", PerDay: 100_000, Reactions: reactions{config.StockSource: {"f": {Invocations: 1}}},
	}}}
	hourly := schedule{Function: "f", Window: 10 * time.Second, SweepEvery: time.Hour}
	require.InDelta(t, 100*(1-52.0/3600), d.atZero(config.QuietSource, hourly), 1e-9)
	require.InDelta(t, 0, d.atZero(config.StockSource, hourly), 0.01)
}
