package main

import (
	"fmt"
	"slices"
	"strconv"
)

// results are all that a run measured. Times are in ms, and memory in MiB.
type results struct {
	// Measured says when and where, for each part that has ended.
	Measured map[string]string
	Sizes    []*sizeResults
	// Costs are by part.
	Costs map[string]targets
}

func (r *results) largest() *sizeResults { return r.Sizes[len(r.Sizes)-1] }

type sizeResults struct {
	Nodes      int
	Versions   string
	Contenders map[contender]*contenderResults
	Noise      *noiseResults
	Sweeps     []sweepResults
	Day        *dayResults
	Shared     *sharedResults
	Plan       *planResults
	Operator   *operatorResults
}

func (s *sizeResults) of(who contender) *contenderResults {
	if s.Contenders[who] == nil {
		s.Contenders[who] = &contenderResults{}
	}
	return s.Contenders[who]
}

type contenderResults struct {
	Launch, NodeFails, OnePod samples
	// Resident sets: the peaks of a launch and of the warm repairs, and just after those.
	LaunchMemory, BusyMemory, Memory samples
	// What a pod is charged just after a launch, and just after the warm repairs.
	LaunchCharge, Charge samples
}

type noiseResults struct {
	// Quiet and Stock count invocations.
	Updates, Quiet, Stock int
	SourceMemory          float64
}

type sweepResults struct {
	Function string
	// Writes is the sum over all sweeps, and the others are the most in one.
	Calls, EC2Calls, Bytes, Writes int
	Took, Memory                   samples
}

type samples []float64

// quantile interpolates between the two nearest samples.
func (s samples) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	position := q * float64(len(s)-1)
	below := int(position)
	above := min(below+1, len(s)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}

func (s samples) median() float64 { return s.quantile(0.5) }

// show gives the median, and the range of the middle half.
func (s samples) show(unit string) string {
	return fmt.Sprintf("%s %s (%s–%s)", figure(s.median()), unit, figure(s.quantile(0.25)), figure(s.quantile(0.75)))
}

// figure has one decimal below 100, and none from there on.
func figure(value float64) string {
	if value < 99.95 {
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return count(int(value + 0.5))
}

func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}
