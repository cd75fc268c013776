package forecast_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/operate/forecast"
)

func TestTheJSONOfAForecast(t *testing.T) {
	golden, err := os.ReadFile("testdata/forecast-v1.json")
	require.NoError(t, err)
	text, err := json.Marshal(forecast.Forecast{
		Version: 1, Seconds: 1.5, Interrupted: true, Caveat: "Other days may differ.",
		Estimates: []forecast.Estimate{
			{
				Function: "sites", Source: "quiet", SweepEvery: "6h0m0s", AtZero: new(12.5), Events: 3, Restless: "wakes too often",
				Causes: []forecast.Cause{{Change: "update Pod", Events: 3, Busiest: "Pod shop/web"}},
			},
			{Function: "sites", Source: "stock", SweepEvery: "30m0s", AtMost: new(0.0), Unseen: []string{"it is forbidden to list or watch pods"}},
		},
	})
	require.NoError(t, err)
	require.JSONEq(t, string(golden), string(text))
}
