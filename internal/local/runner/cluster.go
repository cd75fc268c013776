package runner

import (
	"context"
	"io"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/shared/function"
)

// StartCluster starts a control plane that has the kinds an install needs.
func StartCluster(ctx context.Context, progress io.Writer, install *config.Install) (*controlplane.ControlPlane, error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{Progress: progress})
	if err != nil {
		return nil, err
	}
	if err := InstallStandIns(ctx, plane.Config, install); err != nil {
		plane.Stop()
		return nil, err
	}
	return plane, nil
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
		specs = append(specs, fn.Spec)
	}
	var crds []byte
	for _, kind := range standin.ForeignKinds(specs...) {
		crds = append(crds, "---\n"...)
		crds = append(crds, standin.CRD(kind)...)
	}
	return applier.Apply(ctx, crds)
}
