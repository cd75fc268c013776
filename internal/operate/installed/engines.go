package installed

import (
	"context"
	"fmt"
	"strings"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Runnable is the functions as they are wanted, but never lets one write that is
// installed not to.
func (in *Installation) Runnable(ctx context.Context) (*config.Install, error) {
	if err := in.RequireAny(ctx); err != nil {
		return nil, err
	}
	install := &config.Install{}
	for i := range in.Functions {
		wanted := &in.Functions[i].Wanted
		if err := wanted.Err(); err != nil {
			return nil, fmt.Errorf("%w: correct that, or name other functions", err)
		}
		// Another program's function runs under its own account, in its own mode.
		if !wanted.External {
			if _, err := in.Restrain(ctx, &wanted.Function); err != nil {
				return nil, err
			}
		}
		if err := in.requireNoOtherSettings(ctx, in.Functions[i]); err != nil {
			return nil, err
		}
		install.Selected = append(install.Selected, wanted.Function)
	}
	return install, nil
}

// requireNoOtherSettings refuses to write by the defaults for a function whose
// settings are not in the user's file, or are in another namespace.
func (in *Installation) requireNoOtherSettings(ctx context.Context, fn Function) error {
	switch {
	case in.Mode != kube.Apply || fn.Wanted.Access() != kube.Apply:
		return nil
	case in.File != nil && in.File.LeavesOut(fn.Name):
		return fn.RequireSettings(fn.Wanted.Function, in.own)
	case in.File != nil || fn.Exists():
		return nil
	}
	namespaces, err := in.elsewhere(ctx, fn.Name)
	if len(namespaces) > 0 {
		return in.installedIn(fn.Name, namespaces[0])
	}
	return err
}

// RequireSettings refuses to write by a default where the installed function has a
// setting, which is often what confines it. own are this program's functions.
func (d Deployed) RequireSettings(fn config.Function, own []*function.Function) error {
	declared := named(own, fn.Name)
	if declared == nil || fn.Access() != kube.Apply {
		return nil
	}
	var missing []string
	deployed := d.Variables()
	for _, setting := range declared.Settings {
		if value := deployed[setting.Variable]; value != "" && value != setting.Default && fn.Variables[setting.Variable] == "" {
			missing = append(missing, setting.Variable)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s is installed with %s, which this run would lack: pass -f with a file that has it, or sweep --installed",
			fn.Name, strings.Join(missing, ", "))
	}
	return nil
}

// Restrain puts fn in plan mode if it is installed so. A command runs with the
// user's rights, which the function's read-only RBAC does not limit. It returns
// what it found of a function that could have written.
func (c Connection) Restrain(ctx context.Context, fn *config.Function) (Deployed, error) {
	if c.Mode != kube.Apply || fn.Access() != kube.Apply {
		return Deployed{}, nil
	}
	deployed, namespace, err := c.locate(ctx, fn.Name)
	if err == nil && deployed.Mode() == "" {
		err = deployed.BadDeclaration
	}
	if err != nil {
		return deployed, fmt.Errorf("cannot tell whether %s is installed in plan mode: %w", fn.Name, err)
	}
	var state string
	mode := deployed.Mode()
	switch {
	case mode != "" && mode != kube.Apply:
		state = "installed in plan mode"
	case namespace != c.Namespace && deployed.Record.Paused != "":
		// The engine sees a pause only in its own namespace.
		state = "paused"
	default:
		return deployed, nil
	}
	fn.Mode = string(kube.Plan)
	c.Log.WarnContext(ctx, fmt.Sprintf("%s is %s in the namespace %s, so it writes nothing", fn.Name, state, namespace))
	return deployed, nil
}

// locate finds a function even if the user forgot to name its namespace.
func (c Connection) locate(ctx context.Context, name string) (_ Deployed, namespace string, _ error) {
	deployed, err := c.deployed(ctx, name)
	if err != nil || deployed.Mode() != "" || deployed.BadDeclaration != nil {
		return deployed, c.Namespace, err
	}
	namespaces, err := c.elsewhere(ctx, name)
	if err != nil {
		return deployed, c.Namespace, err
	}
	for _, namespace := range namespaces {
		other := c
		other.Namespace = namespace
		found, err := other.deployed(ctx, name)
		if err != nil || found.Exists() {
			return found, namespace, err
		}
	}
	return deployed, c.Namespace, nil
}
