package main

import (
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/config"
)

// sampleResults are made up, and meet every target.
func sampleResults() *results {
	r := &results{}
	contends := func(launch, memory, nodeFails float64) *contenderResults {
		return &contenderResults{
			Launch: samples{launch}, NodeFails: samples{nodeFails}, OnePod: samples{20},
			LaunchMemory: samples{memory}, Memory: samples{memory},
			LaunchCharge: samples{memory / 5}, Charge: samples{memory / 5},
		}
	}
	plans := func(took float64) planSamples {
		each := map[role]samples{lullRole: {250}, serverRole: {250}, etcdRole: {250}, operatorRole: {250}}
		return planSamples{Took: samples{took}, Memory: samples{1000}, CPU: each, Share: each}
	}
	for _, nodes := range []int{100, 1000} {
		r.Sizes = append(r.Sizes, &sizeResults{
			Nodes: nodes,
			Contenders: map[contender]*contenderResults{
				lull: contends(40, 27, 500), unconfined: contends(0, 27, 350),
				defaultPeer: contends(4000, 500, 800), tunedPeer: contends(800, 130, 350),
			},
			Operator: &operatorResults{
				Asleep:      operatorRuns{FirstWrite: samples{2100}, Memory: samples{520}, ListBytes: samples{90}, ListCPU: samples{900}},
				Plain:       operatorRuns{FirstWrite: samples{2000}, Memory: samples{500}, ListBytes: samples{90}, ListCPU: samples{900}},
				AsleepBurst: burst{samples{1100}, samples{2100}, samples{2}}, PlainBurst: burst{samples{1000}, samples{2000}, samples{2}},
				Wake: samples{4000}, Window: 6 * time.Second, SweepEvery: 6 * time.Hour, IdleSource: 40,
			},
			Source: &sourceResults{Updates: 10, Stock: 5, Memory: 40, SharedMemory: 50, Kinds: 20},
			Sweeps: []sweepResults{{Function: workloadguard, Calls: 5, Bytes: nodes, Took: samples{50}, Memory: samples{30}}},
			Plan:   &planResults{Whole: plans(5000), Small: plans(6000), WithCRDs: plans(6500), EmptyCopy: samples{4000}},
			Day: &dayResults{
				Functions: []schedule{{Function: podstatus}},
				Activities: []activity{{Name: nodeFailure, PerDay: 2, Reactions: reactions{
					config.QuietSource: {podstatus: {Invocations: 2, Calls: 120, Bytes: 1 << 20}},
				}}},
			},
		})
	}
	return r
}

func TestAMissedTargetFailsTheRun(t *testing.T) {
	failure := func(r reaction) func(*sizeResults) {
		return func(s *sizeResults) { s.Day.Activities[0].Reactions[config.QuietSource][podstatus] = r }
	}
	outcome := func(spoil func(*sizeResults)) error {
		r := sampleResults()
		spoil(r.largest())
		r.Sizes[0].Operator = r.largest().Operator // Its burst is measured at the first size.
		s := &session{out: io.Discard, results: r}
		for _, p := range parts() {
			s.report(p)
		}
		return s.outcome()
	}
	require.NoError(t, outcome(func(*sizeResults) {}))
	for _, test := range []struct {
		target string
		spoil  func(*sizeResults)
	}{
		{"15× sooner than the tuned peer", func(s *sizeResults) { s.of(tunedPeer).Launch = samples{596} }},
		{"the 36.4 MiB of release", func(s *sizeResults) { s.of(lull).Memory = samples{38.3} }},
		{"the 29.1 MiB of release", func(s *sizeResults) { s.of(lull).LaunchMemory = samples{30.6} }},
		{"the 11.6 MiB of release", func(s *sizeResults) { s.of(lull).Charge = samples{12.2} }},
		{"the 5.8 MiB of release", func(s *sizeResults) { s.of(lull).LaunchCharge = samples{6.1} }},
		{"within 1.15× of the tuned peer", func(s *sizeResults) { s.of(unconfined).NodeFails = samples{410} }},
		{"its own start, plus at most 0.5 s", func(s *sizeResults) { s.Operator.Asleep.FirstWrite = samples{2501} }},
		{"its own, plus at most 35 MiB", func(s *sizeResults) { s.Operator.Asleep.Memory = samples{536} }},
		{"API calls: within 1.2×", func(s *sizeResults) { s.Operator.AsleepBurst.Calls = samples{2401} }},
		{"no timer: 98.5% at zero", func(s *sizeResults) { s.Operator.Wake = samples{30_000} }},
		{"20 idle operators", func(s *sizeResults) { s.Operator.IdleSource = 501 }},
		{"within 3 s of the copy's own start", func(s *sizeResults) { s.Plan.EmptyCopy = samples{2900} }},
		{"30,000 pods: under 60 s", func(s *sizeResults) { s.Plan.Whole.Took = samples{60_000} }},
		{"under 2048 MiB", func(s *sizeResults) { s.Plan.Whole.Memory = samples{2048} }},
		{"Time and memory at 10× the size", func(s *sizeResults) { s.Plan.Whole.Took = samples{51_000} }},
		{"500 unused CRDs", func(s *sizeResults) { s.Plan.WithCRDs.Took = samples{9100} }},
		// One call for each of the 18 more guards.
		{"Calls grow with pages", func(s *sizeResults) { s.Sweeps[0].Calls += 18 }},
		{"Bytes read at 10× the nodes", func(s *sizeResults) { s.Sweeps[0].Bytes *= 10 }},
		{"No write", func(s *sizeResults) { s.Sweeps[0].Writes = 1 }},
		{"No invocation from heartbeats", func(s *sizeResults) { s.Source.Quiet = 1 }},
		{"with 50 functions", func(s *sizeResults) { s.Source.SharedMemory = 64 }},
		{"99% at zero", func(s *sizeResults) { s.Day.Activities[0].PerDay = 50 }},
		{"at most 5 invocations", failure(reaction{Invocations: 6, Calls: 120})},
		{"130 API calls", failure(reaction{Invocations: 2, Calls: 131})},
		{"Bytes read for one change", failure(reaction{Invocations: 2, Bytes: 10 << 20})},
	} {
		err := outcome(test.spoil)
		require.ErrorContains(t, err, test.target)
		require.Equal(t, 1, exitCode(err))
	}
}

func TestSamplesShowTheMedianAndTheMiddleHalf(t *testing.T) {
	require.Equal(t, "30.0 ms (20.0–1,200)", samples{1200, 10, 30, 5000, 20}.show("ms"))
	require.Equal(t, "7.0 MiB", samples{7}.show("MiB"))
}

func TestASlowSpellCancelsOutOfARatio(t *testing.T) {
	// The machine slows down in the middle of the second turn.
	require.InDelta(t, 1.1, samples{110, 330, 330}.over(samples{100, 100, 300}), 0.001)
}

func TestAProcessIsInItsParentsFamily(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Only Linux has /proc.")
	}
	family, err := familyOf(os.Getppid())
	require.NoError(t, err)
	require.Positive(t, family[os.Getpid()].resident)
	family, err = familyOf(os.Getpid())
	require.NoError(t, err)
	require.Len(t, family, 1)
}

func TestAThousandNodesHoldThirtyThousandPods(t *testing.T) {
	total := 0
	for node := range 1000 {
		total += podsOn(node)
		if hasVFs(node) {
			total++
		}
	}
	require.Equal(t, 30_000, total)
}
