package main

import (
	"context"
	"fmt"
)

type sourceResults struct {
	// Quiet and Stock count the invocations that Updates caused.
	Updates, Quiet, Stock int
	// Memory is the source's peak with the five functions, and SharedMemory with many teams', which watch Kinds.
	Memory, SharedMemory float64
	Kinds                int
}

func (c *cluster) measureSource(ctx context.Context, into *sizeResults, _ options) error {
	if c.nodes == fewNodes {
		return nil
	}
	into.Source = &sourceResults{}
	if err := c.measureNoise(ctx, into.Source); err != nil {
		return err
	}
	return c.measureSharedSource(ctx, into.Source)
}

func (r *results) sourceTables() []section {
	s := r.largest().Source
	t := table{{"At " + r.largest().contents(), "Result"}}
	t.add(fmt.Sprintf("Invocations from %s heartbeats and pod status updates", count(s.Updates)),
		fmt.Sprintf("%s, or %s with stock sources", count(s.Quiet), count(s.Stock)))
	t.add("The source's peak memory, with the five functions", figure(s.Memory)+" MiB")
	t.add(fmt.Sprintf("The same, with %d functions over %d kinds", sharedFunctions, s.Kinds), figure(s.SharedMemory)+" MiB")
	return []section{{page, "source", t.String()}}
}

func (r *results) sourceTargets() (ts targets) {
	s := r.largest().Source
	ts.judge(s.Quiet == 0, "No invocation from heartbeats and pod status updates", count(s.Quiet))
	ts.under("The source's peak memory, with the five functions", s.Memory, 50, "MiB")
	ts.under(fmt.Sprintf("The source's peak memory, with %d functions", sharedFunctions), s.SharedMemory, 64, "MiB")
	return ts
}
