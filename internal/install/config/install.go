package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Install is a File that has been checked, with the defaults and the functions' own Specs applied.
type Install struct {
	File
	// Selected are the functions that were asked for.
	Selected []Resolved
	// Everything is true when neither the file nor the caller chose functions.
	// Those whose required settings are missing are then in Skipped.
	Everything bool
	Skipped    []Resolved
	// Omitted are the program's functions that the file does not list, if the caller chose none.
	Omitted []string
	// Modeless are the functions to which the file gives no mode. They are in plan mode.
	Modeless []string
	// Sourceless is true if the file names no source.
	Sourceless bool
}

// RequireMode refuses a file that leaves a function's mode open. Earlier releases
// took that for apply, so either default could change a running install in silence.
func (i *Install) RequireMode() error {
	if len(i.Modeless) == 0 {
		return nil
	}
	advice := `add the line "mode: apply" to let functions write, or "mode: plan" to have them only report`
	if i.Sourceless {
		advice += `; it has no source either, so it gets the quiet one, and "source: stock" keeps the ApiServerSources of an earlier install`
	}
	return fmt.Errorf("it gives no mode to %s: %s", strings.Join(i.Modeless, ", "), advice)
}

// Resolved is one function with its options, once [File.Resolve] has applied the defaults.
type Resolved struct {
	Options
	Name, Summary string
	Spec          function.Spec
	// Variables are the function's settings, by variable.
	Variables map[string]string
	// SettingsDigest is a hash of Variables, or of an operator's arguments and variables.
	SettingsDigest string
	// StockSweepEvery is what SweepEvery would be with stock sources. It is the CronJob's
	// period under either source, since the CronJob is for when no source can wake the function.
	StockSweepEvery time.Duration
	// Unset names required settings that are missing. Such a function has
	// manifests, and cannot run.
	Unset error

	// External means that its code is in another program, so its Spec cannot be run.
	External bool
	// Binary is that program on this machine, if it is known.
	Binary string
	// Hosted is what the declaration says of an operator. It is nil for any other function.
	Hosted *declaration.Operator
	// Release is an operator's manifests, if the file names any.
	Release *release.Release
	// Withheld are labels of the Deployment's pod that lull's pod leaves out, so that no webhook's Service selects it.
	Withheld []string
	// UnsafeAsleep says why one of its webhooks will keep it awake, if so.
	UnsafeAsleep string

	warnings []string
}

// Access is the function's mode.
func (f Resolved) Access() kube.Mode { return kube.Mode(f.Mode) }

// ServiceNamespace is where the function's Knative Service is, given lull's namespace.
func (f Resolved) ServiceNamespace(install string) string {
	return declaration.Declaration{Operator: f.Hosted}.ServiceNamespace(install)
}

// Resolve selects the named functions, or else the file's, or else all.
// environment supplies settings when there is no file, and is nil otherwise.
func (f File) Resolve(known []*function.Function, names []string, environment map[string]string) (*Install, error) {
	modeless, sourceless := f.Mode == "", f.Source == ""
	f.Source, f.Mode = strings.ToLower(cmp.Or(f.Source, Default().Source)), strings.ToLower(cmp.Or(f.Mode, Default().Mode))
	if err := f.validate(); err != nil {
		return nil, err
	}
	known, err := f.WithOperators(known)
	if err != nil {
		return nil, err
	}
	listed, _, err := engine.Select(known, slices.Sorted(maps.Keys(f.Functions)))
	if err != nil {
		return nil, fmt.Errorf("functions: %w; an operator needs the key operator, and another program's file needs that program", err)
	}
	if _, hasAll := f.Functions[engine.All]; hasAll || (f.Functions != nil && len(f.Functions) == 0) {
		return nil, errors.New("functions: name each function, or leave the key out for them all")
	}
	selected, everything, err := engine.Select(known, names)
	if err != nil {
		return nil, err
	}
	if everything {
		selected = listed
	}
	install := &Install{File: f, Everything: everything && len(f.Functions) == 0, Sourceless: sourceless}
	for _, declared := range known {
		options, inFile := f.Functions[declared.Name]
		isSelected := slices.Contains(selected, declared)
		if !inFile && !isSelected {
			if everything {
				install.Omitted = append(install.Omitted, declared.Name)
			}
			continue
		}
		fn, err := f.resolveFunction(declared, environment)
		if err != nil {
			return nil, err
		}
		if fn.Unset != nil && install.Everything {
			install.Skipped = append(install.Skipped, fn)
			continue
		}
		if modeless && options.Mode == "" {
			install.Modeless = append(install.Modeless, fn.Name)
		}
		if isSelected {
			install.Selected = append(install.Selected, fn)
		}
	}
	return install, nil
}

func (f File) resolveFunction(declared *function.Function, environment map[string]string) (Resolved, error) {
	options, inFile := f.Functions[declared.Name]
	if !inFile {
		options = DefaultOptions()
	}
	fn := Resolved{Options: options, Name: declared.Name, Summary: declared.Summary}
	var err error
	fn.Variables, err = f.Variables(declared, environment)
	if err != nil {
		return fn, fmt.Errorf("functions.%s.%w", fn.Name, err)
	}
	if err := f.configure(&fn, declared); err != nil {
		return fn, err
	}
	fn.Mode = strings.ToLower(cmp.Or(fn.Mode, f.Mode))
	fn.SweepEvery = cmp.Or(options.SweepEvery, SweepEvery(fn.Spec, f.Source))
	fn.StockSweepEvery = cmp.Or(options.SweepEvery, SweepEvery(fn.Spec, StockSource))
	fn.SettingsDigest = declaration.SettingsDigest(fn.Variables)
	effective := f.Effective(fn.Workload)
	if fn.Operator != nil {
		effective = f.OperatorWorkload(fn)
		// The arguments go into the digest under a key that cannot be a variable's name.
		given := map[string]string{"=args": fmt.Sprintf("%q", fn.Operator.Args)}
		maps.Copy(given, effective.Env)
		fn.SettingsDigest = declaration.SettingsDigest(given)
	}
	fn.Resources = effective.Resources
	if err := f.validateOptions(fn.Options, effective); err != nil {
		return fn, fmt.Errorf("functions.%s.%w", fn.Name, err)
	}
	return fn, nil
}

// configure gives fn its Spec.
func (f File) configure(fn *Resolved, declared *function.Function) error {
	if fn.Operator != nil {
		if err := f.checkOperator(fn.Options); err != nil {
			return under("functions."+fn.Name, err)
		}
		return under("functions."+fn.Name+".operator", f.loadOperator(fn))
	}
	fn.warnings = blankSettings(declared, fn.Variables)
	var err error
	fn.Spec, err = declared.Configure(fn.Variables)
	if function.IsUnset(err) {
		fn.Unset = err
	} else if err != nil {
		_, inFile := f.Functions[fn.Name]
		return withKey(declared, err, inFile)
	}
	return nil
}

// Variables are a function's settings, by variable. An error starts with its key.
func (f File) Variables(declared *function.Function, environment map[string]string) (map[string]string, error) {
	options := f.Functions[declared.Name]
	variables := map[string]string{}
	var keys []string
	for _, setting := range declared.Settings {
		keys = append(keys, setting.Key)
		if value := environment[setting.Variable]; value != "" {
			variables[setting.Variable] = value
		}
		// The permissions follow from the settings, so these must be known here.
		if key := f.keyThatSets(setting.Variable, options); key != "" {
			return nil, fmt.Errorf("settings.%s is the place for %s: take it out of %s", setting.Key, setting.Variable, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(options.Settings)) {
		index := slices.IndexFunc(declared.Settings, func(s function.Setting) bool {
			return fold(key) == fold(s.Key) || fold(key) == fold(s.Variable)
		})
		if index < 0 {
			return nil, fmt.Errorf("settings has no key %.60q: the keys are %s", key, cmp.Or(strings.Join(keys, ", "), "none"))
		}
		setting := declared.Settings[index]
		if _, twice := variables[setting.Variable]; twice {
			return nil, fmt.Errorf("settings.%s is set twice", setting.Key)
		}
		variables[setting.Variable] = string(options.Settings[key])
	}
	return variables, nil
}

// withKey adds to an error about a variable the key that the user wrote.
func withKey(declared *function.Function, err error, inFile bool) error {
	for _, setting := range declared.Settings {
		if inFile && (strings.Contains(err.Error(), setting.Variable+" ") || strings.Contains(err.Error(), setting.Variable+":")) {
			return fmt.Errorf("%w (functions.%s.settings.%s)", err, declared.Name, setting.Key)
		}
	}
	return err
}

// keyThatSets is env or secretEnv, if either gives a function the variable.
func (f File) keyThatSets(variable string, options Options) string {
	layers := []Workload{f.Workload, options.Workload}
	if options.CronJob != nil {
		layers = append(layers, options.CronJob.Workload)
	}
	for _, layer := range layers {
		if layer.Env[variable] != "" {
			return "env"
		}
		if _, found := layer.SecretEnv[variable]; found {
			return "secretEnv"
		}
	}
	return ""
}
