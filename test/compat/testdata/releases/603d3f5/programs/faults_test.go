package limits

import (
	"testing"

	"lull.dev/lull/shared/functiontest/faults"
)

// TestFaults replays the scenarios with a crash, an error or a race at each call.
func TestFaults(t *testing.T) { faults.Matrix{Suite: suite}.Run(t) }
