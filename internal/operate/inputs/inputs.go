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
	// CommandName is the name that the user calls the command by.
	CommandName string
	Functions   []*function.Function
	// Environment supplies functions' settings when there is no File. If it is nil, no variable is read.
	Environment map[string]string

	Kubeconfig kubeconfig.Options
	// Namespace and File are the values of -n and -f.
	Namespace, File string
	// Overrides are the flags that stand in for the file's other keys.
	Overrides config.Overrides
	// ReadFile gives File's content. Every call must give the same, though File may be standard input.
	ReadFile func() (config.File, error)
	// ModeOptional opens a File that gives a function no mode. It is for
	// commands that neither render from the file nor write by it.
	ModeOptional bool
	// Limits and Progress are for an operator that a plan or a forecast runs on this machine.
	Limits   preview.Limits
	Progress io.Writer
	// NewLogger is for functions that run in this process.
	NewLogger func(slog.Level) *slog.Logger
}

// WithoutEnvironment gives inputs whose result depends on the flags and the file alone.
func (in Inputs) WithoutEnvironment() Inputs {
	in.Environment = nil
	return in
}

// choices is lull.yaml as it holds for this command. The process's variables stand in
// for a file that is not given, and then mean apply by default, as they do for `lull serve`.
func (in Inputs) choices() (config.File, error) {
	var process service.Settings
	var err error
	if in.Environment != nil {
		if process, err = service.FromEnvironment(); err != nil {
			return config.File{}, err
		}
	}
	file, err := in.written()
	if err != nil {
		return file, err
	}
	if in.File == "" {
		file.Namespace, file.Mode = cmp.Or(process.Namespace, file.Namespace), cmp.Or(string(process.Mode), file.Mode)
	}
	file.Namespace = cmp.Or(in.Namespace, file.Namespace)
	in.Overrides.Amend(&file)
	if process.Mode == kube.Plan {
		file.PlanOnly()
	}
	return file, nil
}

// written is the file as the user wrote it, or the defaults if there is none.
func (in Inputs) written() (config.File, error) {
	if in.File == "" {
		return config.Default(), nil
	}
	return in.ReadFile()
}

// Install resolves the user's choices for the named functions.
func (in Inputs) Install(names []string) (*config.Install, error) {
	file, err := in.choices()
	if err != nil {
		return nil, err
	}
	settings := in.Environment
	if in.File != "" {
		settings = nil
	}
	install, err := file.Resolve(in.Functions, names, settings)
	if err == nil && !in.ModeOptional {
		err = install.RequireMode()
	}
	if err != nil && in.File != "" {
		return nil, fmt.Errorf("%s: %w", in.File, err)
	}
	return install, err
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
