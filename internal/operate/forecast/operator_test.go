package forecast

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

func TestWhatMakesAnOperatorAFit(t *testing.T) {
	for name, c := range map[string]struct {
		habits           preview.Habits
		maxSleep         time.Duration
		unseen           []string
		verdict, against string
	}{
		"no timer":             {verdict: IsFit},
		"an hourly timer":      {habits: preview.Habits{Timer: time.Hour}, verdict: IsFit},
		"a short timer":        {habits: preview.Habits{Timer: 30 * time.Second}, verdict: IsNoFit, against: "too soon"},
		"a frequent timer":     {habits: preview.Habits{Timer: 90 * time.Second}, verdict: IsNoFit, against: "its timers wake it too often"},
		"unseen timers":        {habits: preview.Habits{Blind: "it is silent"}, verdict: IsNoFit, against: "it is silent: set operator.maxSleep"},
		"consent to sleep":     {habits: preview.Habits{Blind: "it is silent"}, maxSleep: time.Hour, verdict: IsFit},
		"too short a maxSleep": {habits: preview.Habits{Blind: "it is silent"}, maxSleep: time.Minute, verdict: IsNoFit, against: "too often"},
		"large lists":          {habits: preview.Habits{Objects: 30_000, Bytes: 200 << 20}, verdict: IsNoFit, against: "each wake lists over"},
		"a forbidden kind":     {unseen: []string{"it is forbidden to list or watch pods"}, verdict: MayBeFit},
	} {
		t.Run(name, func(t *testing.T) {
			fn := config.Resolved{Hosted: &declaration.Operator{MaxSleep: metav1.Duration{Duration: c.maxSleep}}}
			fn.SweepEvery, fn.IdleWindow = 6*time.Hour, 6*time.Second
			c.habits.Watches = record.Watches{{Version: "v1", Resource: "pods", Kind: "Pod"}}
			s := subject{function: fn, listener: newListener(config.QuietSource), tally: newTally(), habits: &c.habits, unseen: c.unseen}
			fit := s.estimate(time.Minute).Fit
			require.Equal(t, c.verdict, fit.Verdict, fit.Against)
			require.Contains(t, strings.Join(fit.Against, "\n"), c.against)
		})
	}
}
