package deadletter

import (
	"context"
	"time"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/function"
)

// Sink is the handler of the dead-letter Service. It answers with no event,
// since a Broker ignores a sink's reply.
func Sink(store *Store, known []*function.Function) receiver.Handler {
	return func(ctx context.Context, delivery receiver.Delivery) ([]engine.Result, error) {
		letter, err := letterOf(delivery.Event, delivery.Hint, known, time.Now())
		if err == nil && !delivery.DryRun {
			err = store.Add(ctx, letter)
		}
		return []engine.Result{{Function: Name, Keys: []string{letter.Function + " " + delivery.Hint.String()}}}, err
	}
}
