package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// Remember serves [function.Pass.Remember].
func (r *run) Remember(ctx context.Context, edit func(json.RawMessage) json.RawMessage) error {
	mode, err := r.storedMode()
	if err != nil {
		return err
	}
	if mode != kube.Apply {
		r.rememberInRun(ctx, edit)
		return nil
	}
	var invalid error
	err = r.update(ctx, func(rec *record.Record) {
		memo := edit(rec.Memo)
		if len(memo) > record.MaxMemoBytes || (len(memo) > 0 && !json.Valid(memo)) {
			invalid = fmt.Errorf("what a function remembers must be JSON of at most %d bytes", record.MaxMemoBytes)
			return
		}
		rec.Memo = memo
	})
	switch {
	case errors.Is(err, errNoLease):
		r.rememberInRun(ctx, edit)
	case err != nil:
		// Not wrapped: the function must not take it for its own write's error.
		return fmt.Errorf("cannot write the record: %s", err.Error())
	}
	return invalid
}

// rememberInRun lets the run's later passes see an edit that is not stored.
func (r *run) rememberInRun(ctx context.Context, edit func(json.RawMessage) json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plannedMemo == nil {
		runtime := r.engine.runtime
		stored, _ := record.Read(ctx, runtime.Cluster, runtime.Namespace, r.engine.Name) // With no record, nothing is remembered.
		r.plannedMemo = &stored.Memo
	}
	*r.plannedMemo = edit(*r.plannedMemo)
}
