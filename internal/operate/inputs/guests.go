package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/external"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

// guest is a function of a program that `up` runs beside this one.
type guest struct {
	declaration.Entry
	binary string
}

// WithPrograms resolves the functions that `up` is to run, from this program and from others, and
// refuses one that lacks a setting. All of another program's functions are chosen, unless
// the names or the file choose some. It also returns every function that it knows of.
func (in Inputs) WithPrograms(ctx context.Context, binaries, names []string) (*config.Install, []*function.Function, error) {
	file, err := in.written()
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
	install, err := in.Install(names)
	if err != nil {
		return nil, nil, err
	}
	return install, in.Functions, cmp.Or(requireSettings(install.Selected...), markGuests(install, guests))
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
