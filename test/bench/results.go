package main

import (
	"fmt"
	"slices"
	"strconv"
)

// results are all that a run measured. Times are in ms, and memory in MiB.
type results struct {
	// Sizes are the cluster with fewNodes, and then at its largest.
	Sizes []*sizeResults
	Costs []cost
}

func (r *results) largest() *sizeResults { return r.Sizes[len(r.Sizes)-1] }

type sizeResults struct {
	Nodes      int
	Versions   string
	Contenders map[contender]*contenderResults
	Sweeps     []sweepResults
	Day        *dayResults
	Source     *sourceResults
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
	// Resident sets: the peak of a launch, and just after the warm repairs.
	LaunchMemory, Memory samples
	// What a pod is charged just after a launch, and just after the warm repairs.
	LaunchCharge, Charge samples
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

// over is the median of the ratios of samples that were taken in the same turn,
// so that a slow spell of the machine cancels out.
func (s samples) over(other samples) float64 {
	ratios := make(samples, len(s))
	for i := range s {
		ratios[i] = s[i] / other[i]
	}
	return ratios.median()
}

// show gives the median, and the range of the middle half.
func (s samples) show(unit string) string {
	if len(s) == 1 {
		return figure(s[0]) + " " + unit
	}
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
