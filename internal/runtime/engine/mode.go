package engine

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/program"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/shared/kube"
)

// readDeclaration gives nil for a function that is not installed.
func (r *run) readDeclaration() (*declaration.Declaration, error) {
	runtime := r.engine.runtime
	declared, err := declaration.Get(r.work, runtime.Cluster, runtime.Namespace, r.engine.Name)
	// Manifests that do not let the function read it take away its other rights in plan mode.
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return declared, err
}

// hold says why a process that is set to apply may not write, or gives "". It
// waits until that is known. Its errors wrap nothing, since the function must not
// take them for its own write's.
func (r *run) hold() (string, error) {
	name := r.engine.Name
	stored, err := r.stored()
	if err != nil {
		return "", fmt.Errorf("cannot tell whether %s is paused: %s", name, err.Error())
	}
	if stored.Paused != "" {
		return "paused, so no write was made: " + program.Name() + " resume " + name, nil
	}
	// An old revision serves until the new one is ready, which may be never.
	declared, err := r.declared()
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
