package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// Paused is a function whose pause has been stored.
type Paused struct {
	Name string
	Deployed
}

// Pause stops the functions' writes, and returns those that it paused. [Connection.AwaitStill]
// waits until that has taken effect. With all, a function that is not installed is passed over.
func (c Connection) Pause(ctx context.Context, names []string, all bool) ([]Paused, error) {
	now := c.Clock.Now().UTC().Format(time.RFC3339)
	return editInstalled(ctx, c, names, all, func(name string, deployed Deployed) (Paused, error) {
		err := deployed.Record.Update(ctx, c.Cluster, func(rec *record.Record) { rec.Paused = cmp.Or(rec.Paused, now) })
		return Paused{Name: name, Deployed: deployed}, err
	})
}

// Resumed says when a function makes the writes that its pause held back.
type Resumed struct {
	Name string
	// Woken is true if the quiet source has been asked for a sweep.
	Woken bool
	// SweepEvery is zero if it is not known.
	SweepEvery time.Duration
	// NeedsFile means that only the file that was applied gives its settings.
	NeedsFile bool
}

// Resume is the reverse of [Connection.Pause].
func (c Connection) Resume(ctx context.Context, names []string, all bool) ([]Resumed, error) {
	return editInstalled(ctx, c, names, all, func(name string, deployed Deployed) (Resumed, error) {
		outcome := Resumed{Name: name, Woken: deployed.GetsTimers()}
		outcome.NeedsFile = deployed.Service == nil && deployed.Declaration != nil && deployed.Declaration.Settings != declaration.SettingsDigest(nil)
		outcome.SweepEvery, _ = c.sweepEvery(ctx, name, deployed) // It only refines the message.
		err := deployed.Record.Update(ctx, c.Cluster, func(rec *record.Record) {
			rec.Paused = ""
			if outcome.Woken {
				rec.Owe(function.AllKeys, c.Clock.Now())
			}
		})
		return outcome, err
	})
}

// editInstalled returns the results of the edits that succeeded, and the errors of all the others. It reads every
// function first, so a wrong name changes none. It needs nothing but the Leases, so it works when all else is broken.
func editInstalled[R any](ctx context.Context, c Connection, names []string, all bool, edit func(string, Deployed) (R, error)) ([]R, error) {
	found, err := bulk.Map(ctx, names, func(name string) (Member, error) {
		deployed, err := c.deployed(ctx, name)
		if deployed.Record.Lease != nil {
			return Member{Name: name, Deployed: deployed}, nil
		}
		// A Lease that the user may not read is an error here, and must not pass for a missing one.
		_, leaseErr := record.Read(ctx, c.Cluster, c.Namespace, name)
		if err = cmp.Or(leaseErr, err); err == nil && !deployed.Exists() && !all {
			err = fmt.Errorf("%s has no Lease in the namespace %s: pass -n, or apply its manifests", name, c.Namespace)
		}
		return Member{Name: name, Deployed: deployed}, err
	})
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(fn Member) bool { return !fn.Exists() })
	if len(found) == 0 {
		return nil, c.nothingInstalled(ctx)
	}
	edited := make([]*R, len(names))
	err = function.TryAll(ctx, found, func(fn Member) error {
		result, err := edit(fn.Name, fn.Deployed)
		if err == nil {
			edited[slices.Index(names, fn.Name)] = &result
		}
		return err
	})
	var results []R
	for _, result := range edited {
		if result != nil {
			results = append(results, *result)
		}
	}
	return results, err
}

// AwaitStill returns once functions that have just been paused have no write under way, and will begin none.
func (c Connection) AwaitStill(ctx context.Context, paused []Paused) error {
	if len(paused) == 0 {
		return nil
	}
	if err := c.Clock.Sleep(ctx, record.PauseDelay); err != nil {
		return err
	}
	return function.TryAll(ctx, paused, func(fn Paused) error {
		name := fn.Name
		for said := false; ; said = true {
			stored, err := record.Read(ctx, c.Cluster, c.Namespace, name)
			switch {
			case err != nil:
				return fmt.Errorf("%s is paused, and it is not known whether a write is under way: %w", name, err)
			case stored.Paused == "":
				return fmt.Errorf("someone has lifted the pause of %s", name)
			case len(stored.Writers.At(c.Clock.Now())) == 0:
				return nil
			case !said:
				c.Log.InfoContext(ctx, "Waiting for a write of "+name+" that is under way.")
			}
			if err := c.Clock.Sleep(ctx, sweepPoll); err != nil {
				return err
			}
		}
	})
}
