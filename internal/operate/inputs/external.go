package inputs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/external"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

// connectFor connects in order to act on the named functions. If that fails and
// the program lacks one of them, a slip in its name is the likelier cause.
func (in Inputs) connectFor(ctx context.Context, names []string, fileNamespace string) (installed.Connection, error) {
	connection, err := in.Connect(ctx, fileNamespace)
	if err == nil {
		return connection, nil
	}
	if _, _, unknown := engine.Select(in.Functions, names); unknown != nil {
		return connection, fmt.Errorf("%w; another program's could not be looked for: %w", unknown, err)
	}
	return connection, err
}

// WithDeclared adds the functions that other programs have declared in the
// cluster. They can be configured, and cannot be run.
func (in Inputs) WithDeclared(ctx context.Context, names ...string) ([]*function.Function, error) {
	connection, err := in.connectFor(ctx, names, "")
	if err != nil {
		return nil, err
	}
	valid, invalid, err := declaration.List(ctx, connection.Cluster, connection.Namespace)
	if err != nil {
		return nil, fmt.Errorf("look for other programs' functions: %w", err)
	}
	known := slices.Clone(in.Functions)
	for _, d := range valid {
		if !hasName(known, d.Name) && service.CheckName(d.Name) == nil {
			known = append(known, d.Function())
		}
	}
	for _, bad := range invalid {
		if slices.Contains(names, bad.Function) && !hasName(known, bad.Function) {
			return nil, bad
		}
	}
	return known, nil
}

func hasName(functions []*function.Function, name string) bool {
	return slices.ContainsFunc(functions, func(fn *function.Function) bool { return fn.Name == name })
}

// guest is a function of a program that `up` runs beside this one.
type guest struct {
	declaration.Entry
	binary string
}

// WithPrograms is [Inputs.Runnable] for this program and others. All of another's
// functions are chosen, unless the names or the file choose some. It also returns
// every function that it knows of.
func (in Inputs) WithPrograms(
	ctx context.Context, binaries, names []string, adjust ...func(*config.File),
) (*config.Install, []*function.Function, error) {
	file, err := in.readFileOnce()
	if err != nil {
		return nil, nil, err
	}
	if len(binaries) > 0 && len(names) == 0 {
		names = slices.Sorted(maps.Keys(file.Functions))
	}
	guests := map[string]guest{}
	in.Functions = slices.Clone(in.Functions)
	for _, binary := range binaries {
		added, err := in.guestsOf(ctx, binary, file)
		if err != nil {
			return nil, nil, fmt.Errorf("--with %s: %w", binary, err)
		}
		names = withGuests(names, added)
		for _, g := range added {
			guests[g.Name] = g
			in.Functions = append(in.Functions, g.Function)
		}
	}
	install, err := in.Runnable(names, adjust...)
	if err != nil {
		return nil, nil, err
	}
	return install, in.Functions, markGuests(install, guests)
}

// readFileOnce lets later steps read the file again, which may be standard input.
func (in *Inputs) readFileOnce() (config.File, error) {
	if in.File == "" {
		return config.Default(), nil
	}
	file, err := in.ReadFile(in.File)
	in.ReadFile = func(string) (config.File, error) { return file, nil }
	return file, err
}

// guestsOf asks twice if there is a file: for the settings' names, then with their values.
func (in Inputs) guestsOf(ctx context.Context, binary string, file config.File) ([]guest, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	entries, err := external.Catalog(ctx, binary, in.Environment)
	if err != nil {
		return nil, err
	}
	if in.File != "" {
		environment, err := in.settingsOf(entries, file)
		if err != nil {
			return nil, err
		}
		entries, err = external.Catalog(ctx, binary, environment)
		if err != nil {
			return nil, err
		}
	}
	var guests []guest
	for _, entry := range entries {
		if hasName(in.Functions, entry.Name) {
			return nil, fmt.Errorf("two of the programs have a function named %s", entry.Name)
		}
		guests = append(guests, guest{Entry: entry, binary: binary})
	}
	return guests, nil
}

// settingsOf is the environment with the file's settings in place of its own.
func (in Inputs) settingsOf(entries []declaration.Entry, file config.File) (map[string]string, error) {
	environment := maps.Clone(in.Environment)
	for _, entry := range entries {
		for _, setting := range entry.Settings {
			delete(environment, setting.Variable)
		}
	}
	for _, entry := range entries {
		variables, err := file.Variables(entry.Function, nil)
		if err != nil {
			return nil, fmt.Errorf("%s: functions.%s.%w", in.File, entry.Name, err)
		}
		maps.Copy(environment, variables)
	}
	return environment, nil
}

// withGuests adds one program's functions to names that choose none of them.
func withGuests(names []string, guests []guest) []string {
	chosen := words(names)
	if len(chosen) == 0 || slices.ContainsFunc(guests, func(g guest) bool { return slices.Contains(chosen, g.Name) }) {
		return names
	}
	for _, g := range guests {
		chosen = append(chosen, g.Name)
	}
	return chosen
}

// markGuests gives each function its binary, and refuses one that cannot run.
func markGuests(install *config.Install, guests map[string]guest) error {
	var runnable []config.Resolved
	for _, fn := range install.Selected {
		g, isGuest := guests[fn.Name]
		switch {
		case g.Problem != "" && install.Everything:
			fn.Unset = errors.New(g.Problem)
			install.Skipped = append(install.Skipped, fn)
			continue
		case g.Problem != "":
			return errors.New(g.Problem)
		case isGuest:
			fn.External, fn.Binary = true, g.binary
		}
		runnable = append(runnable, fn)
	}
	install.Selected = runnable
	return nil
}

// Addressees are the functions that an event for name, or for any, could reach: the file's, or else the
// program's. For another name it asks the cluster, as it does for the watches of an operator if aboutObject
// is set. namespaces says where the Services are of the operators that it found there.
func (in Inputs) Addressees(ctx context.Context, name string, aboutObject bool) (_ []*function.Function, namespaces map[string]string, _ error) {
	if in.File == "" && (name == "" || hasName(in.Functions, name)) {
		return in.Functions, nil, nil
	}
	if in.File != "" {
		install, err := in.Install([]string{name}, nil)
		if err != nil {
			return nil, nil, err
		}
		var known []*function.Function
		for _, fn := range install.Selected {
			known = append(known, declaration.Declaration{Name: fn.Name, Watches: fn.Spec.Watches}.Function())
		}
		if name == "" || !aboutObject || install.Selected[0].Hosted == nil {
			return known, nil, nil
		}
	}
	installation, err := in.Installation(ctx, []string{name})
	if err != nil {
		return nil, nil, err
	}
	fn := installation.Functions[0]
	switch {
	case fn.BadDeclaration != nil:
		return nil, nil, fn.BadDeclaration
	case aboutObject && fn.Wanted.Hosted != nil && len(fn.LearntWatches()) == 0:
		return nil, nil, fmt.Errorf("what %s watches is learnt when it runs, and is not known now: send it a sweep", name)
	}
	declared := declaration.Declaration{Name: name, Watches: slices.Concat(fn.Live.Spec.Watches, fn.LearntWatches())}
	return []*function.Function{declared.Function()}, installation.OperatorNamespaces(), nil
}

// OperatorNamespaces gives, by name, where the Services of the operators in file are.
func (in Inputs) OperatorNamespaces(file config.File) (map[string]string, error) {
	in.ModeOptional = true
	namespaces := map[string]string{}
	for name, options := range file.Functions {
		if options.Operator == nil || len(options.Operator.Manifests) == 0 {
			continue
		}
		install, err := in.Install([]string{name}, nil)
		if err != nil {
			return nil, err
		}
		namespaces[name] = install.Selected[0].Hosted.Namespace
	}
	return namespaces, nil
}
