package inputs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Sweep says how to run functions from this machine.
type Sweep struct {
	// Installed takes the functions and their settings from the cluster.
	Installed bool
	// Mode, if set, is one that does not write, and replaces each function's own.
	Mode kube.Mode
	// Apply are objects that a plan takes to have been applied.
	Apply []objectfile.Object
}

// Sweeper is the functions of one sweep, each in the mode that holds for it.
type Sweeper struct {
	// Install has the file, and says which functions were skipped.
	*config.Install
	functions  []installed.Runnable
	connection installed.Connection
	apply      []objectfile.Object
	// previews is true for a plan, which alone runs an operator on this machine.
	previews bool
}

// Sweeper refuses at once a function that the sweep could not run.
func (in Inputs) Sweeper(ctx context.Context, names []string, sweep Sweep) (Sweeper, error) {
	choose := in.wantedSweeper
	if sweep.Installed || in.namesOnlyExternal(names) {
		choose = in.installedSweeper
	}
	s, err := choose(ctx, names, sweep.Mode)
	if err != nil {
		return s, err
	}
	s.apply, s.previews = sweep.Apply, sweep.Mode != ""
	for _, fn := range s.functions {
		switch {
		case !fn.External, !s.previews && fn.Hosted != nil, s.connection.Mode == kube.Apply:
			// It runs in this process, or is woken in the cluster.
		case fn.Operator == nil:
			return s, s.connection.CannotPlan(fn.Name)
		case fn.On.Mode == kube.ServerDryRun:
			return s, fmt.Errorf("%s: an operator's plan cannot be sent through admission: leave out --server-dry-run", fn.Name)
		default:
			if err := installed.RequireBinaryOrImage(fn.Resolved); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// namesOnlyExternal is true if only the cluster could know the named functions.
func (in Inputs) namesOnlyExternal(names []string) bool {
	chosen := words(names)
	isOwn := func(name string) bool { return name == engine.All || hasName(in.Functions, name) }
	return in.File == "" && len(chosen) > 0 && !slices.ContainsFunc(chosen, isOwn)
}

func (in Inputs) installedSweeper(ctx context.Context, names []string, mode kube.Mode) (Sweeper, error) {
	installation, err := in.Installation(ctx, names)
	if err != nil {
		return Sweeper{}, err
	}
	var others []string
	if installation.Whole {
		others = installation.DropExternal()
	}
	if len(others) > 0 && len(installation.Functions) == 0 {
		return Sweeper{}, installation.OnlyExternal(others)
	}
	installation.Mode = cmp.Or(mode, installation.Mode)
	functions, err := installation.Runnable(ctx)
	if err != nil {
		return Sweeper{}, err
	}
	for _, fn := range installation.Functions {
		if in.File == "" && !fn.Exists() {
			return Sweeper{}, fmt.Errorf("%s is not installed in the namespace %s: check the name and the context", fn.Name, installation.Namespace)
		}
	}
	install := &config.Install{}
	for _, name := range others {
		install.Skipped = append(install.Skipped, config.Resolved{Unset: fmt.Errorf("%s: its code is in another program", name)})
	}
	return Sweeper{Install: install, functions: functions, connection: installation.Connection}, nil
}

func (in Inputs) wantedSweeper(ctx context.Context, names []string, mode kube.Mode) (Sweeper, error) {
	install, err := in.Install(in.NamesOrEnvironment(names))
	if err != nil {
		return Sweeper{}, err
	}
	connection, err := in.Connect(ctx, install.Namespace)
	connection.Mode = cmp.Or(mode, connection.Mode)
	// A plan can take missing settings from what is installed, if it can reach the cluster.
	if err != nil || connection.Mode == kube.Apply {
		if err := cmp.Or(requireSettings(install.Selected...), err); err != nil {
			return Sweeper{}, err
		}
	}
	s := Sweeper{Install: install, connection: connection}
	candidates := install.Selected
	if connection.Mode != kube.Apply {
		candidates, install.Skipped = slices.Concat(candidates, install.Skipped), nil
	}
	prepared, err := bulk.Map(ctx, candidates, func(fn config.Resolved) (installed.Runnable, error) {
		chosen := len(fn.Variables) > 0 || (in.File != "" && !install.LeavesOut(fn.Name))
		return connection.Prepare(ctx, fn, in.Functions, chosen)
	})
	if err != nil {
		return Sweeper{}, err
	}
	for i, fn := range candidates {
		switch runnable := prepared[i]; {
		case runnable.Unset == nil:
			s.functions = append(s.functions, runnable)
		case install.Everything:
			install.Skipped = append(install.Skipped, fn)
		default:
			return Sweeper{}, requireSettings(fn)
		}
	}
	return s, nil
}

// Run sweeps every function, whatever fails, and reports what was done.
func (s Sweeper) Run(ctx context.Context) (report.Report, error) {
	done, err := s.sweepOwn(ctx)
	errs := []error{err}
	for _, fn := range s.functions {
		if !fn.External {
			continue
		}
		part, err := s.sweepExternal(ctx, fn)
		done.Changes = append(done.Changes, part.Changes...)
		done.Notes = append(done.Notes, part.Notes...)
		done.Timers = append(done.Timers, part.Timers...)
		done.Unseen = append(done.Unseen, part.Unseen...)
		// The same objects were applied to each operator's copy of the cluster, so one list is enough.
		if part.Applied != nil {
			done.Applied = part.Applied
		}
		errs = append(errs, err)
	}
	return done, function.Join(errs...)
}

// sweepOwn runs the functions whose code is in this program.
func (s Sweeper) sweepOwn(ctx context.Context) (report.Report, error) {
	sweep := func(functions []installed.Runnable) (report.Report, error) {
		results, err := installed.Engines(functions, s.Everything).Sweep(ctx, "")
		return report.Of(results), err
	}
	if len(s.apply) == 0 || !slices.ContainsFunc(s.functions, func(fn installed.Runnable) bool { return !fn.External }) {
		return sweep(s.functions)
	}
	return preview.Functions(ctx, s.connection.Preview(s.apply), func(copied *rest.Config) (report.Report, error) {
		cluster, err := kube.Connect(copied, s.connection.Concurrency)
		if err != nil {
			return report.Of(nil), err
		}
		functions := slices.Clone(s.functions)
		for i := range functions {
			functions[i].On.Cluster = cluster
		}
		return sweep(functions)
	})
}

func (s Sweeper) sweepExternal(ctx context.Context, fn installed.Runnable) (report.Report, error) {
	if s.previews {
		return fn.On.PlanOperator(ctx, fn.Resolved, s.File, s.apply)
	}
	if fn.On.Mode != kube.Apply {
		if err := s.connection.RequirePlanMode(ctx, fn.Name); err != nil {
			return report.Report{}, err
		}
	}
	request := s.connection.RequestSweep
	if fn.Hosted != nil {
		request = s.connection.SweepOperator
	}
	if err := request(ctx, fn.Name); err != nil {
		return report.Report{}, err
	}
	text := "it has swept in the cluster, and its changes are not counted here: run " + s.connection.Suggest("history", fn.Name)
	return report.Report{Notes: []report.Note{{Function: fn.Name, Text: text}}}, nil
}
