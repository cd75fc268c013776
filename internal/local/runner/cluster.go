package runner

import (
	"context"
	"fmt"
	"io"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/shared/function"
)

// StartCluster starts a control plane that has the kinds an install needs, and its operators' own objects.
func StartCluster(ctx context.Context, progress io.Writer, install *config.Install) (*controlplane.ControlPlane, error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{Progress: progress})
	if err != nil {
		return nil, err
	}
	if err := prepareCluster(ctx, plane.Config, progress, install); err != nil {
		plane.Stop()
		return nil, err
	}
	return plane, nil
}

func prepareCluster(ctx context.Context, admin *rest.Config, progress io.Writer, install *config.Install) error {
	for _, fn := range install.Selected {
		if fn.Release == nil {
			continue
		}
		if err := InstallRelease(ctx, admin, fn, progress); err != nil {
			return fmt.Errorf("%s: %w", fn.Name, err)
		}
	}
	return InstallStandIns(ctx, admin, install)
}

// InstallStandIns defines other projects' kinds. It would replace their real
// CRDs, so it is for a control plane of our own only.
func InstallStandIns(ctx context.Context, admin *rest.Config, install *config.Install) error {
	applier, err := apply.New(admin)
	if err != nil {
		return err
	}
	var specs []function.Spec
	for _, fn := range install.Selected {
		// An operator's roles do not say enough of a kind to define it.
		if fn.Operator == nil {
			specs = append(specs, fn.Spec)
		}
	}
	var crds []byte
	for _, kind := range standin.ForeignKinds(specs...) {
		crds = append(crds, "---\n"...)
		crds = append(crds, standin.CRD(kind)...)
	}
	return applier.Apply(ctx, crds)
}
