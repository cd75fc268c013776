package installed

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Runnable is a function as a command may run it. Where it is installed, the run
// does no more than the install would: it writes only in its mode, by its settings and as its account.
type Runnable struct {
	config.Resolved
	// On has the run's mode, namespace and credentials.
	On Connection
}

// Engines makes an engine for each function whose code is in this program. lenient is [engine.Set.Lenient].
func Engines(functions []Runnable, lenient bool) *engine.Set {
	set := &engine.Set{Lenient: lenient}
	for _, fn := range functions {
		if !fn.External {
			set.Engines = append(set.Engines, engine.New(fn.On.Runtime, fn.Name, fn.Spec))
		}
	}
	return set
}

// Runnable prepares functions whose settings are the file's, or else the installed ones.
func (in *Installation) Runnable(ctx context.Context) ([]Runnable, error) {
	if err := in.RequireAny(ctx); err != nil {
		return nil, err
	}
	return bulk.Map(ctx, in.Functions, func(fn Member) (Runnable, error) {
		if err := in.requireHere(ctx, fn); err != nil {
			return Runnable{}, err
		}
		if in.File == nil {
			if err := in.RequireInstalledSettings(fn); err != nil {
				return Runnable{}, err
			}
		}
		if err := fn.Wanted.Err(); err != nil {
			return Runnable{}, fmt.Errorf("%w: correct that, or name other functions", err)
		}
		return in.Prepare(ctx, fn.Wanted.Resolved, in.own, in.File == nil || !in.File.LeavesOut(fn.Name))
	})
}

// requireHere catches a forgotten -n, with which a function that is installed in another
// namespace would run with its default settings.
func (in *Installation) requireHere(ctx context.Context, fn Member) error {
	if in.File != nil || fn.Exists() {
		return nil
	}
	deployed, namespace, err := in.locate(ctx, fn.Name)
	if err == nil && deployed.Exists() && (deployed.Mode() == kube.Apply || deployed.requireSettings(named(in.own, fn.Name), fn.Live.Variables) != nil) {
		return in.installedIn(fn.Name, namespace)
	}
	return err
}

// RequireInstalledSettings fails unless the function's Live settings are known to be the installed ones.
func (in *Installation) RequireInstalledSettings(fn Member) error {
	return unlessUnknown(fn.requireSettings(named(in.own, fn.Name), fn.Live.Variables), in.File != nil)
}

// Prepare makes fn runnable. own are this program's functions. If the user has
// chosen its settings, a plan may use those. Otherwise a plan uses the installed ones.
func (c Connection) Prepare(ctx context.Context, fn config.Resolved, own []*function.Function, chosen bool) (Runnable, error) {
	r := Runnable{Resolved: fn, On: c}
	if c.Mode == kube.Apply {
		r.On.Mode = fn.Access()
	}
	declared := named(own, fn.Name)
	chosen = chosen || declared == nil || len(declared.Settings) == 0
	// Another program's function is woken in the cluster, and a plan of chosen settings needs no install.
	if fn.External || (r.On.Mode == kube.Plan && chosen) {
		return r, nil
	}
	deployed, namespace, err := c.locate(ctx, fn.Name)
	if err == nil && r.On.Mode == kube.Apply && deployed.Mode() == "" {
		err = cmp.Or(deployed.BadDeclaration, deployed.undeclared)
	}
	if err != nil {
		return r, fmt.Errorf("cannot tell whether %s is installed in plan mode: %w", fn.Name, err)
	}
	if !deployed.Exists() {
		if deployed.undeclared != nil && !chosen {
			c.Log.WarnContext(ctx, "You may not read whether "+fn.Name+" is installed, so this plan is for its default settings. Pass -f for others.")
		}
		return r, nil
	}
	if namespace != c.Namespace && r.On.Mode == kube.Apply && deployed.Mode() == kube.Apply {
		return r, c.installedIn(fn.Name, namespace)
	}
	r.On.Namespace = namespace
	if r.On.Mode == kube.Apply && deployed.Mode() != "" && deployed.Mode() != kube.Apply {
		r.On.Mode = kube.Plan
		c.Log.WarnContext(ctx, fmt.Sprintf("%s is installed in plan mode in the namespace %s, so it writes nothing", fn.Name, namespace))
	}
	if r.On.Mode != kube.Apply && !chosen {
		if err := r.takeSettings(declared, deployed); err != nil {
			return r, err
		}
	}
	if r.On.Mode == kube.Plan || deployed.Mode() != kube.Apply {
		return r, nil
	}
	account, isAccount, err := r.On.asAccount(ctx, fn.Name, deployed)
	// A run with the account's own token is the function's CronJob, whose settings are the installed ones.
	if r.On.Mode == kube.Apply && !isAccount {
		err = cmp.Or(unlessUnknown(deployed.requireSettings(declared, fn.Variables), chosen), err)
	}
	r.On = account
	return r, err
}

// locate finds a function even if the user forgot to name its namespace.
func (c Connection) locate(ctx context.Context, name string) (_ Deployed, namespace string, _ error) {
	deployed, err := c.deployed(ctx, name)
	if err != nil || deployed.Mode() != "" || deployed.BadDeclaration != nil {
		return deployed, c.Namespace, err
	}
	namespaces, err := c.elsewhere(ctx, name)
	switch {
	case err != nil || len(namespaces) == 0:
		return deployed, c.Namespace, err
	case len(namespaces) > 1:
		return deployed, c.Namespace, fmt.Errorf("it has several installs: pass -n %s", strings.Join(namespaces, " or -n "))
	}
	other := c
	other.Namespace = namespaces[0]
	found, err := other.deployed(ctx, name)
	if err != nil || found.Exists() {
		return found, other.Namespace, err
	}
	return deployed, c.Namespace, nil
}
