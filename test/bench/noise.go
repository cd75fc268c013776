package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
)

// noisePerNode updates are half heartbeats, and half changes of a pod's status.
const noisePerNode = 10

// measureNoise counts the invocations that changes of no consequence cause.
func (c *cluster) measureNoise(ctx context.Context, into *sourceResults) error {
	// The policies change no count, and would slow every update.
	if err := c.confine(ctx, false); err != nil {
		return err
	}
	s, err := c.startStage(ctx)
	if err != nil {
		return err
	}
	defer s.stop()
	updates := noisePerNode * c.nodes
	heard, err := s.observe(ctx, func() error {
		return inParallel(ctx, 0, updates, func(ctx context.Context, i int) error {
			node := i / 2 % c.nodes
			if i%2 == 0 {
				return c.heartbeat(ctx, node)
			}
			return c.updatePodStatus(ctx, node, i/2%podsOn(node))
		})
	}, nil)
	if err != nil {
		return err
	}
	if heard.invocations(config.StockSource) == 0 {
		return errors.New("stock sources sent nothing, so the updates changed nothing")
	}
	// A source that had gone deaf would also score 0.
	for _, control := range []activity{c.nodeTurns(ctx, corev1.ConditionFalse), c.nodeTurns(ctx, corev1.ConditionTrue)} {
		if _, err := s.observe(ctx, control.do, control.repaired); err != nil {
			return fmt.Errorf("a real change after the heartbeats: %w", err)
		}
	}
	into.Updates, into.Quiet, into.Stock = updates, heard.invocations(config.QuietSource), heard.invocations(config.StockSource)
	into.Memory, err = s.source.memory(peak)
	return err
}
