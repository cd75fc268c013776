package installed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// Pause stops the functions' writes, and returns the names of those that it
// paused. [Connection.AwaitStill] waits until that has taken effect. With all, a function that is not installed is passed over.
func (c Connection) Pause(ctx context.Context, names []string, all bool) ([]string, error) {
	var paused []string
	now := c.Clock.Now().UTC().Format(time.RFC3339)
	err := c.eachInstalled(ctx, names, all, func(name string, deployed Deployed) error {
		err := deployed.Record.Update(ctx, c.Cluster, func(rec *record.Record) { rec.Paused = cmp.Or(rec.Paused, now) })
		if err == nil {
			paused = append(paused, name)
		}
		return err
	})
	return paused, err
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
	var resumed []Resumed
	err := c.eachInstalled(ctx, names, all, func(name string, deployed Deployed) error {
		outcome := Resumed{Name: name, Woken: deployed.GetsTimers()}
		outcome.NeedsFile = deployed.Service == nil && deployed.Declaration != nil && deployed.Declaration.Settings != declaration.SettingsDigest(nil)
		outcome.SweepEvery, _ = c.sweepEvery(ctx, name, deployed) // It only refines the message.
		err := deployed.Record.Update(ctx, c.Cluster, func(rec *record.Record) {
			rec.Paused = ""
			if outcome.Woken {
				rec.Owe(function.AllKeys, c.Clock.Now())
			}
		})
		if err == nil {
			resumed = append(resumed, outcome)
		}
		return err
	})
	return resumed, err
}

// eachInstalled reads every function first, so a wrong name changes none. It
// needs nothing but the Leases, so it works when all else is broken.
func (c Connection) eachInstalled(ctx context.Context, names []string, all bool, edit func(string, Deployed) error) error {
	found := map[string]Deployed{}
	for _, name := range names {
		deployed, err := c.deployed(ctx, name)
		if deployed.Record.Lease == nil {
			_, leaseErr := record.Read(ctx, c.Cluster, c.Namespace, name)
			if err := cmp.Or(leaseErr, err); err != nil {
				return err
			}
		}
		switch {
		case deployed.Exists():
			found[name] = deployed
		case !all:
			return fmt.Errorf("%s has no Lease in the namespace %s: pass -n, or apply its manifests", name, c.Namespace)
		}
	}
	if len(found) == 0 {
		return c.nothingInstalled(ctx)
	}
	var errs []error
	for _, name := range names {
		if deployed, ok := found[name]; ok {
			errs = append(errs, edit(name, deployed))
		}
	}
	return function.Join(errs...)
}

// AwaitStill returns once functions that have just been paused have no write under way, and will begin none.
func (c Connection) AwaitStill(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := c.Clock.Sleep(ctx, record.PauseDelay); err != nil {
		return err
	}
	return function.TryAll(ctx, names, func(name string) error {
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
