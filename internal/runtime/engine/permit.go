package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/program"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// permit is what a run last learnt of whether it may write.
type permit struct {
	mu sync.Mutex
	// asked is when the run began to read the record and the declaration.
	asked time.Time
	// granted means that both reads have succeeded.
	granted bool
	// hold says why the run may not write. It lasts for the run, since what the
	// function does next may rest on a write that was held back.
	hold string
}

func (p *permit) end(hold string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hold = hold
}

func (rt Runtime) pausedNote(name string) string {
	return fmt.Sprintf("paused, so no write was made: %s resume %s -n %s", program.Name(), name, rt.Namespace)
}

// age is absolute, since the clock may have been set back to the server's.
func (p *permit) age(now time.Time) time.Duration { return now.Sub(p.asked).Abs() }

// untilSlow is how long a permitted write may take before the record must list it
// for `lull pause`. It fails if another of the run's writes has met a hold since.
func (r *run) untilSlow() (time.Duration, error) {
	r.permit.mu.Lock()
	defer r.permit.mu.Unlock()
	if r.permit.hold != "" {
		return 0, errors.New(r.permit.hold)
	}
	return record.SlowWrite - r.permit.age(r.engine.runtime.Clock.Now()), nil
}

// readDeclaration gives nil for a function that is not installed.
func (r *run) readDeclaration() (*declaration.Declaration, error) {
	rt := r.engine.runtime
	declared, err := declaration.Get(r.work, rt.Cluster, rt.Namespace, r.engine.Name)
	// Only manifests that stamp a revision grant this read. A command has read the mode itself.
	if apierrors.IsForbidden(err) && rt.Revision == "" {
		return nil, nil
	}
	return declared, err
}

// hold says why a process that is set to apply may not write, or gives "". It
// waits until that is known, and reads again if what it knows is old.
func (r *run) hold() (string, error) {
	r.permit.mu.Lock()
	defer r.permit.mu.Unlock()
	if r.permit.hold != "" {
		return r.permit.hold, nil
	}
	_, unread := r.stored()
	stored, declared, asked := r.stored, r.declared, r.permit.asked
	if now := r.engine.runtime.Clock.Now(); unread == nil && r.permit.age(now) > record.PermitLife {
		stored, declared, asked = r.readRecord, r.readDeclaration, now
	} else if r.permit.granted {
		return "", nil
	}
	hold, err := r.engine.runtime.readHold(r.engine.Name, stored, declared)
	if err == nil {
		r.permit.asked, r.permit.hold, r.permit.granted = asked, hold, true
	}
	return hold, err
}

// readHold's errors wrap nothing, since the function must not take them for its own write's.
func (rt Runtime) readHold(
	name string, readRecord func() (record.Stored, error), readDeclaration func() (*declaration.Declaration, error),
) (string, error) {
	stored, err := readRecord()
	if err != nil {
		return "", fmt.Errorf("cannot tell whether %s is paused: %s", name, err.Error())
	}
	if stored.Paused != "" {
		return rt.pausedNote(name), nil
	}
	// An old revision serves until the new one is ready, which may be never.
	declared, err := readDeclaration()
	if err != nil {
		return "", fmt.Errorf("cannot tell whether %s may write: %s", name, err.Error())
	}
	if declared != nil && declared.Mode != kube.Apply {
		return "installed in plan mode, so no write was made", nil
	}
	return "", nil
}

// storedMode is the mode that holds for the run.
func (r *run) storedMode() (kube.Mode, error) {
	if r.mode != kube.Apply {
		return r.mode, nil
	}
	if r.dryRun {
		return kube.Plan, nil
	}
	if reason, err := r.hold(); reason != "" || err != nil {
		return kube.Plan, err
	}
	return kube.Apply, nil
}

// writeMode is asked before each write.
func (r *run) writeMode(context.Context) (kube.Mode, error) {
	mode, err := r.storedMode()
	if err == nil && mode != r.mode && !r.dryRun {
		r.held.Store(true)
	}
	return mode, err
}
