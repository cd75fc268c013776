// Package inputs decides which settings hold for a command. Flags come first,
// then lull.yaml or else the environment, then defaults. Plan mode wins wherever
// it is set: in the environment, in the file or in the cluster.
package inputs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Inputs are all that a user gave a command, but its arguments.
type Inputs struct {
	// Program is the name that the user calls the command by.
	Program   string
	Functions []*function.Function
	// Environment supplies functions' settings when there is no File.
	Environment map[string]string

	Kubeconfig kubeconfig.Options
	// Namespace and File are the values of -n and -f.
	Namespace, File string
	// ReadFile reads File. A command does so once, since it may be standard input.
	ReadFile func(path string) (config.File, error)
	// ModeOptional opens a File that gives a function no mode. It is for
	// commands that neither render from the file nor write by it.
	ModeOptional bool
	// Limits and Progress are for an operator that a plan or a forecast runs on this machine.
	Limits   preview.Limits
	Progress io.Writer
	// NewLogger is for functions that run in this process.
	NewLogger func(slog.Level) *slog.Logger
}

// Install resolves the file, or else the environment. With a nil environment it
// reads none, so the result depends on flags and the file alone. An environment
// with no file applies unless it says otherwise, as it does for `lull serve`.
func (in Inputs) Install(names []string, environment map[string]string, adjust ...func(*config.File)) (*config.Install, error) {
	process := service.Settings{Namespace: config.DefaultNamespace}
	var err error
	if environment != nil {
		process, err = service.FromEnvironment()
		if err != nil {
			return nil, err
		}
	}
	file := config.Default()
	file.Namespace, file.Mode = process.Namespace, cmp.Or(string(process.Mode), file.Mode)
	if in.File != "" {
		environment = nil
		file, err = in.ReadFile(in.File)
		if err != nil {
			return nil, err
		}
	}
	file.Namespace = cmp.Or(in.Namespace, file.Namespace)
	for _, edit := range adjust {
		edit(&file)
	}
	if process.Mode == kube.Plan {
		file.PlanOnly()
	}
	install, err := file.Resolve(in.Functions, names, environment)
	if err == nil && !in.ModeOptional {
		err = install.RequireMode()
	}
	if err != nil && in.File != "" {
		return nil, fmt.Errorf("%s: %w", in.File, err)
	}
	return install, err
}

// Runnable is [Inputs.Install] for a command that runs the functions.
func (in Inputs) Runnable(names []string, adjust ...func(*config.File)) (*config.Install, error) {
	install, err := in.Install(names, in.Environment, adjust...)
	if err != nil {
		return nil, err
	}
	return install, requireSettings(install.Selected...)
}

func requireSettings(functions ...config.Resolved) error {
	for _, fn := range functions {
		if fn.Unset != nil {
			return fmt.Errorf("%w, in the environment or in lull.yaml", fn.Unset)
		}
	}
	return nil
}

// NamesOrEnvironment falls back on LULL_FUNCTION when nothing else chooses.
func (in Inputs) NamesOrEnvironment(names []string) []string {
	if len(names) == 0 && in.File == "" {
		return []string{in.Environment[service.FunctionVariable]}
	}
	return names
}

// OneFunction reads the value of --function, which may name any program's. It
// gives "" for all.
func OneFunction(name string) (string, error) {
	chosen := words([]string{name})
	switch {
	case MeansAll(chosen):
		return "", nil
	case len(slices.Compact(chosen)) > 1:
		return "", errors.New("--function takes one name")
	}
	return chosen[0], service.CheckName(chosen[0])
}

// MeansAll reports whether names choose no function in particular.
func MeansAll(names []string) bool {
	chosen := words(names)
	return len(chosen) == 0 || slices.Contains(chosen, engine.All)
}

// words splits names as [engine.Select] does.
func words(names []string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(names, " "), ",", " ")))
}
