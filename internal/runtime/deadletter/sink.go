package deadletter

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// Sink is the handler of the dead-letter Service. It keeps the letters of any
// function. It answers with no event, since a Broker ignores a sink's reply.
func Sink(store *Store) receiver.Handler {
	s := sink{store}
	return func(ctx context.Context, delivery receiver.Delivery) ([]engine.Result, error) {
		key := stampOf(delivery.Hint) + " " + delivery.Hint.String()
		return []engine.Result{{Function: Name, Keys: []string{key}}}, s.keep(ctx, delivery)
	}
}

type sink struct{ store *Store }

func (s sink) keep(ctx context.Context, delivery receiver.Delivery) error {
	hint := delivery.Hint
	if !hint.Sweep && hint.Action == "" {
		return function.Permanent(errors.New("no function would act on an event of this type, so it is not kept"))
	}
	// What a timer's ping came for stands in the function's record.
	if delivery.DryRun || hint.Timer {
		return nil
	}
	var watches []function.Watch
	// The declaration says what a letter keeps of these.
	if len(hint.Body) > 0 || hint.Metadata != nil {
		var err error
		watches, err = s.watchesOf(ctx, hint.Function)
		if err != nil {
			return fmt.Errorf("read the declarations: %w", err)
		}
	}
	if err := s.store.Add(ctx, lettersOf(delivery.Event, hint, watches, time.Now())...); err != nil {
		return err
	}
	return s.askForReview(ctx, hint.Function)
}

// askForReview makes the letter work that its function owes.
func (s sink) askForReview(ctx context.Context, name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil
	}
	stored, err := record.Read(ctx, s.store.Cluster, s.store.Namespace, name)
	if stored.Lease != nil {
		err = stored.Update(ctx, s.store.Cluster, func(rec *record.Record) { rec.Owe(record.DeadLetters, time.Now()) })
	}
	// Only an installed function's manifests let the sink at its Lease.
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("tell %s of its dead letter: %w", name, err)
	}
	return nil
}

// watchesOf gives the watches of one function, or of all if name is empty.
func (s sink) watchesOf(ctx context.Context, name string) ([]function.Watch, error) {
	declared, err := s.declarations(ctx, name)
	// A declaration that is wrong must not cost the letter.
	if _, invalid := errors.AsType[declaration.Invalid](err); err != nil && !invalid {
		return nil, err
	}
	var watches []function.Watch
	for _, d := range declared {
		watches = append(watches, declaration.WithReferencesOnly(d.Watches)...)
	}
	return watches, nil
}

func (s sink) declarations(ctx context.Context, name string) ([]declaration.Declaration, error) {
	if name == "" {
		all, _, err := declaration.List(ctx, s.store.Cluster, s.store.Namespace)
		return all, err
	}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return nil, nil
	}
	one, err := declaration.Get(ctx, s.store.Cluster, s.store.Namespace, name)
	if one == nil {
		return nil, err
	}
	return []declaration.Declaration{*one}, nil
}
