package lategc

import (
	"os"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func percent() uint64 {
	samples := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsLate(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set, so the package does nothing.")
	}
	require.EqualValues(t, firstPercent, percent())
	require.Eventually(t, func() bool {
		runtime.GC()
		return percent() == 100
	}, time.Minute, time.Millisecond)
}
