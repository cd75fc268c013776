package vpcnode

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"lull.dev/lull/shared/function"
)

// budgetEditor returns a way to edit the stored budget. With the switch off it
// edits one of its own, so that a report shows the cap and writes nothing.
func (v *invocation) budgetEditor(ctx context.Context) func(edit func(*budget)) error {
	unstored := &budget{}
	return func(edit func(*budget)) error {
		if !v.Reap {
			edit(unstored)
			return nil
		}
		return v.pass.Remember(ctx, func(stored json.RawMessage) json.RawMessage {
			b := budgetAt(v.pass.Now(), stored)
			edit(b)
			return b.encode()
		})
	}
}

// deleteOverdue deletes those that a fresh read shows unchanged, up to the cap (VN-21).
func (v *invocation) deleteOverdue(ctx context.Context, overdue []leak) error {
	if v.MaxDeletions == 0 && len(overdue) > 0 {
		v.pass.Note("%d overdue interfaces are kept: VPCNODE_MAX_DELETIONS is 0", len(overdue))
		return nil
	}
	var errs []error
	editBudget := v.budgetEditor(ctx)
	// Once the cap is spent, only the deletions that are entered in it are tried again.
	var spent *budget
	waiting := 0
	for _, found := range overdue {
		if spent != nil && !spent.has(found.id) {
			waiting++
			continue
		}
		fresh, exists, err := v.ec2.interfaceByID(ctx, found.id)
		if err != nil {
			return function.Join(append(errs, err)...)
		}
		if !exists || fresh.fingerprint() != found.fingerprint {
			continue
		}
		var roomAt time.Time
		var latest *budget
		err = editBudget(func(b *budget) { latest, roomAt = b, b.reserve(found.id, v.pass.Now(), v.MaxDeletions) })
		if err != nil {
			return function.Join(append(errs, err)...)
		}
		if !roomAt.IsZero() {
			spent = latest
			waiting++
			v.reapAt(roomAt)
			continue
		}
		err = v.ec2.deleteInterface(ctx, v.reaper, found)
		errs = append(errs, v.noteRefusal(found.id, err))
		// A call that failed in any other way may have taken effect.
		if function.IsPermanent(err) || errors.Is(err, function.ErrPutOff) {
			errs = append(errs, editBudget(func(b *budget) { b.release(found.id) }))
		}
	}
	if waiting > 0 {
		v.pass.Note("%d overdue interfaces must wait: VPCNODE_MAX_DELETIONS is %d in %s", waiting, v.MaxDeletions, capPeriod)
	}
	return function.Join(errs...)
}
