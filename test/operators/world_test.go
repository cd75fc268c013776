package operators

import (
	"context"
	"errors"
	"fmt"
	"maps"
)

// world is one operator's namespace in one cluster.
type world struct {
	*cluster
	name     string
	operator *operator
	ids      identities
	// now is the last snapshot that a method took.
	now snapshot
}

// play makes the moves of one step.
func (w *world) play(ctx context.Context, moves []move) (err error) {
	for _, m := range moves {
		if err := m.do(ctx, w, w.now); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}

// look takes a snapshot.
func (w *world) look(ctx context.Context) (err error) {
	w.now, err = w.snapshot(ctx)
	w.ids.note(w.now)
	return err
}

// awaitRest waits until the operator has nothing left to do. It sends no event and no sweep.
func (w *world) awaitRest(ctx context.Context) error {
	var judgedAt string
	var judged map[string]string
	var verdict error
	return retry(ctx, func(ctx context.Context) error {
		revision, err := w.revision(ctx)
		if err != nil || revision == judgedAt {
			return errors.Join(err, verdict)
		}
		w.now, err = w.snapshotAt(ctx, revision)
		if err != nil {
			return err
		}
		w.ids.note(w.now)
		if versions := w.now.versions(); judged == nil || !maps.Equal(judged, versions) {
			judged, verdict = versions, w.unfinished(ctx, w.now)
		}
		judgedAt = revision
		return verdict
	})
}

// settle has the stand-ins and the operator, which is at rest, take turns until neither has anything to do.
func (w *world) settle(ctx context.Context) error {
	const most = 100
	for range most {
		acted, err := w.takeTurn(ctx, w.now)
		if err != nil || !acted {
			return err
		}
		if err := w.awaitRest(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("it has not settled after %d turns", most)
}
