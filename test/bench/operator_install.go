package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/service"
)

const idleOperators = 20

// operators are installs of the adapted peer. Each has a namespace of its own, so
// that its source serves no other function, and no other source serves it.
type operators struct {
	binary string
	// one is for the measures of an operator at work.
	one, idle *cluster
}

func (c *cluster) installOperators(ctx context.Context) (*operators, error) {
	info, err := buildinfo.ReadFile(c.programs.lull)
	if err != nil {
		return nil, fmt.Errorf("-lull: %w: run make build", err)
	}
	built := filepath.Join(c.dir, "adapted")
	if err := buildLike(ctx, info, ".", "-o", built, "./peer/adapted"); err != nil {
		return nil, err
	}
	o := &operators{}
	o.binary, err = unpack(built, c.dir)
	if err != nil {
		return nil, err
	}
	if err := c.describe(ctx, o.binary); err != nil {
		return nil, err
	}
	o.one, err = c.withOperators(ctx, "busy", 1)
	if err != nil {
		return nil, err
	}
	o.idle, err = c.withOperators(ctx, "idle", idleOperators)
	return o, err
}

// describe writes the files that an operator's lull.yaml names.
func (c *cluster) describe(ctx context.Context, binary string) error {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, binary)
	command.Env, command.Stderr = []string{service.RunVariable + "=describe", "KUBECONFIG=" + c.Kubeconfig}, &complaint
	declaration, err := command.Output()
	if err != nil {
		return fmt.Errorf("describe the operator: %w: %s", err, &complaint)
	}
	if err := os.WriteFile(filepath.Join(c.dir, "declaration.json"), declaration, 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.dir, "role.yaml"), fixture("operator-role.yaml"), 0o600)
}

// withOperators installs copies of the operator, with no watch narrowed. It gives
// a view of the cluster that can start their processes and their source.
func (c *cluster) withOperators(ctx context.Context, name string, copies int) (*cluster, error) {
	text := fmt.Appendf(nil, "namespace: lull-%s\nsource: quiet\nmode: apply\nfunctions:\n", name)
	for i := range copies {
		text = fmt.Appendf(text, "  %s-%d: {operator: {declaration: declaration.json, role: role.yaml}}\n", name, i)
	}
	path := filepath.Join(c.dir, name+".yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	}
	file, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	install, err := file.Resolve(nil, nil, nil)
	if err != nil {
		return nil, err
	}
	installer, err := runner.NewInstaller(c.Config, install)
	if err != nil {
		return nil, err
	}
	view := &cluster{
		ControlPlane: c.ControlPlane, programs: c.programs, admin: c.admin, applier: c.applier, dir: c.dir,
		install: install, objects: installer.Objects,
	}
	return view, installer.Apply(ctx)
}

// prepare gives both ways one account. Only asleep does it get the variables of its Service.
func (o *operators) prepare(ctx context.Context, who contender) (*process, error) {
	name := o.one.install.Selected[0].Name
	var variables map[string]string
	for _, svc := range ofType[*knative.Service](o.one.objects) {
		if svc.Name == name && who.sleeps() {
			variables = manifests.Environment(svc.Spec.Template.Spec.PodSpec)
		}
	}
	return o.one.prepare(ctx, record.Name(name), nil, variables, o.binary, fmt.Sprint("-own-index=", who.hasOwnIndex()))
}
