package scaffold

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

const lullModule = "lull.dev/lull"

// goModFiles are go.mod and go.sum. They have the clone's own versions, so that
// the first build needs no network and finds its packages in the build cache.
func goModFiles(path, clone string) (map[string][]byte, error) {
	if err := checkPath(path); err != nil {
		return nil, fmt.Errorf("--module: %w", err)
	}
	clone, err := filepath.Abs(clone)
	if err != nil {
		return nil, err
	}
	theirs, sums, err := readClone(clone)
	if err != nil {
		return nil, fmt.Errorf("--from: %s is no clone of lull to build on: %w", clone, err)
	}
	requirements := []*modfile.Require{{Mod: module.Version{Path: lullModule, Version: "v0.0.0"}}}
	for _, required := range theirs.Require {
		if path == required.Mod.Path || strings.HasPrefix(path, required.Mod.Path+"/") {
			return nil, fmt.Errorf("--module: %s is taken by a module that lull requires", path)
		}
		requirements = append(requirements, &modfile.Require{Mod: required.Mod, Indirect: true})
	}
	ours := new(modfile.File)
	if err := errors.Join(ours.AddModuleStmt(path), ours.AddGoStmt(theirs.Go.Version)); err != nil {
		return nil, err
	}
	ours.SetRequireSeparateIndirect(requirements)
	if err := ours.AddReplace(lullModule, "", clone, ""); err != nil {
		return nil, err
	}
	ours.Cleanup()
	return map[string][]byte{"go.mod": modfile.Format(ours.Syntax), "go.sum": sums}, nil
}

func checkPath(path string) error {
	if err := module.CheckPath(path); err != nil {
		return fmt.Errorf("%w: give a path such as example.com/limits", err)
	}
	if _, major, _ := module.SplitPathVersion(path); major != "" {
		return fmt.Errorf("%s ends in a major version, which kn func cannot build: leave it out", path)
	}
	if path == lullModule || strings.HasPrefix(path, lullModule+"/") {
		return fmt.Errorf("%s is lull's own path: give one of yours", path)
	}
	return nil
}

func readClone(clone string) (_ *modfile.File, sums []byte, _ error) {
	text, err := os.ReadFile(filepath.Join(clone, "go.mod"))
	if err != nil {
		return nil, nil, err
	}
	file, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil {
		return nil, nil, err
	}
	if file.Module == nil || file.Go == nil || file.Module.Mod.Path != lullModule {
		return nil, nil, errors.New("its go.mod is not that of " + lullModule)
	}
	sums, err = os.ReadFile(filepath.Join(clone, "go.sum"))
	return file, sums, err
}

// tidy drops the requirements that the module does not use, if it can without
// the network. The module builds either way.
func tidy(ctx context.Context, dir string) (done bool) {
	command := exec.CommandContext(ctx, "go", "mod", "tidy")
	command.Dir = dir
	command.Env = append(command.Environ(), "GOPROXY=off", "GOWORK=off")
	return command.Run() == nil
}
