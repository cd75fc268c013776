package quiet

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

func TestEveryDeleteOutlastsABrokerThatIsAway(t *testing.T) {
	const objects = 1200
	for name, how := range map[string]struct {
		nodes    int
		patience time.Duration
	}{"by name": {}, "merged by node": {nodes: 3}, "patient": {patience: time.Minute}} {
		t.Run(name, func(t *testing.T) {
			s := simulate()
			s.answer = func(sources.Hint) error { return errors.New("away") }
			for i := range 2 * objects {
				hint := podHint(fmt.Sprint("p", i), "")
				if how.nodes > 0 {
					hint = podHint(hint.Object.Name, fmt.Sprint("n", i%how.nodes))
				}
				if i%2 == 0 {
					hint.Action = function.Delete
				}
				if how.patience > 0 {
					s.patient.hold(s.limits, hint, s.now.Add(how.patience))
				} else {
					s.wakeFor(s.now, hint)
				}
				if i%100 == 0 {
					s.runFor(time.Second)
				}
			}
			s.wakeFor(s.now, sources.Hint{Sweep: true})

			s.sent, s.answer = nil, func(sources.Hint) error { return nil }
			s.runFor(time.Hour)
			delivered := map[string]bool{}
			for _, sent := range s.sent {
				require.LessOrEqual(t, len(sent.Merged), sources.MaxMerged)
				for _, single := range sent.Split() {
					delivered[single.Object.Name] = true
				}
			}
			for i := range objects {
				require.True(t, delivered[fmt.Sprint("p", 2*i)], "the delete of p%d", 2*i)
			}
		})
	}
}
