package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"lull.dev/lull/internal/base/textfile"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
)

// Operator is a program that lull runs whole.
type Operator struct {
	Manifests   []string             `yaml:"manifests" help:"Files or folders with its Deployment, roles and CRDs. Paths are relative to lull.yaml."`
	Deployment  string               `yaml:"deployment" help:"Its Deployment, as NAME or NAMESPACE/NAME, where the manifests have several."`
	Command     []string             `yaml:"command" help:"What to run, where the Deployment does not say. With no Deployment, /manager."`
	Args        []string             `yaml:"args" help:"Arguments after the Deployment's, in the pod and on this machine."`
	MaxSleep    time.Duration        `yaml:"maxSleep" help:"Consent to sleep though lull cannot see its timers, and the longest such sleep."`
	Role        []string             `yaml:"role" help:"Files with Roles and ClusterRoles of its own that the manifests lack."`
	CRDs        []string             `yaml:"crds" help:"Files or folders with CRDs that the manifests lack. Only up installs them."`
	Binary      string               `yaml:"binary" help:"Its build for this machine, which up, plan and forecast run."`
	Watches     map[string]Narrowing `yaml:"watches" help:"By kind, which changes wake it."`
	Declaration string               `yaml:"declaration" help:"Not read. Its watches are learnt when it runs."`
}

// placeholderImage stands in for an operator's, since lull's own would not run it.
func placeholderImage(name string) string { return "ko.local/" + name + ":latest" }

// anchor makes the file's paths independent of the working directory.
func (f File) anchor(dir string) {
	join := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	for _, options := range f.Functions {
		o := options.Operator
		if o == nil {
			continue
		}
		o.Declaration, o.Binary = join(o.Declaration), join(o.Binary)
		for _, paths := range [][]string{o.Manifests, o.Role, o.CRDs} {
			for i, path := range paths {
				paths[i] = join(path)
			}
		}
	}
}

// WithOperators adds the file's operators to a program's functions, so that they
// can be chosen by name. It reads none of their files.
func (f File) WithOperators(known []*function.Function) ([]*function.Function, error) {
	known = slices.Clone(known)
	for _, name := range sortedKeys(f.Functions) {
		if f.Functions[name].Operator == nil {
			continue
		}
		if err := service.CheckName(name); err != nil {
			return nil, fmt.Errorf("functions: %w", err)
		}
		if slices.ContainsFunc(known, func(fn *function.Function) bool { return fn.Name == name }) {
			return nil, fmt.Errorf("functions.%s is one of this program's own: give the operator another name", name)
		}
		known = append(known, &function.Function{Name: name})
	}
	return known, nil
}

// loadOperator reads an operator's files into fn. An error starts with its key.
func (f File) loadOperator(fn *Function) error {
	o := fn.Operator
	description, err := readDescription(o.Declaration)
	if err != nil {
		return fmt.Errorf("declaration: %w", err)
	}
	role, err := readRoles(o.Role, f.Namespace)
	if err != nil {
		return fmt.Errorf("role: %w", err)
	}
	crds, err := readCRDs(o.CRDs)
	if err != nil {
		return fmt.Errorf("crds: %w", err)
	}
	for _, crd := range crds {
		fn.Spec.CRDs = append(fn.Spec.CRDs, crd.document)
		crd.correct(description.Watches)
	}
	fn.Spec.Watches, err = narrow(description.Watches, o.Watches)
	if err != nil {
		return err
	}
	if err := fn.Spec.CheckFields(); err != nil {
		return fmt.Errorf("watches: %w", err)
	}
	fn.Spec.Permissions = role.permissions
	fn.Summary = cmp.Or(description.Summary, "A controller-runtime operator")
	fn.External, fn.Adapted, fn.Binary = true, true, o.Binary
	fn.Image = cmp.Or(fn.Image, placeholderImage(fn.Name))
	// One copy holds the lock for all keys, so a second would only wait.
	if fn.MaxScale == DefaultOptions().MaxScale {
		fn.MaxScale = 1
	}
	for _, warning := range role.warnings(fn.Spec.Watches) {
		fn.warnings = append(fn.warnings, fn.Name+": "+warning)
	}
	return nil
}

func readDescription(path string) (declaration.Description, error) {
	const remedy = "write it with init --describe and the operator's binary"
	if path == "" {
		return declaration.Description{}, errors.New("name the file: " + remedy)
	}
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return declaration.Description{}, fmt.Errorf("%w: %s", err, remedy)
	}
	description, err := declaration.ParseDescription(text)
	switch {
	case errors.Is(err, declaration.ErrNewer):
		return description, fmt.Errorf("%s: %w", path, err)
	case err != nil:
		return description, fmt.Errorf("%s: %w: %s", path, err, remedy)
	}
	return description, nil
}
