package quiet

import (
	"context"
	"maps"
	"slices"

	"lull.dev/lull/internal/relay"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// runRelay waits for the Leases, so that it leads no calls to a paused operator.
func (s *Source) runRelay(ctx context.Context) {
	s.declarations.awaitStart(ctx)
	s.leases.awaitStart(ctx)
	if err := s.relay.Run(ctx, s.options.PodIP); err != nil && ctx.Err() == nil {
		s.options.Log.ErrorContext(ctx, "cannot relay calls to webhooks", "error", err)
	}
}

// declareWebhooks needs the source's lock.
func (s *Source) declareWebhooks() {
	if s.relay == nil {
		return
	}
	var operators []relay.Operator
	for _, name := range slices.Sorted(maps.Keys(s.subscribers)) {
		if declared := s.subscribers[name].revision; declared.operator != nil {
			runs := declared.mode == kube.Apply && !s.records[record.Name(name)].paused
			operators = append(operators, relay.Operator{Operator: *declared.operator, Function: name, Runs: runs})
		}
	}
	s.relay.Declare(operators)
}
