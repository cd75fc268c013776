package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
)

const launcherFolder = "/lull"

// launchInside brings the Launcher's file into t, and has it start what s would run.
func (p Program) launchInside(s setup, t tree) (setup, error) {
	file, err := filepath.EvalSymlinks(p.Launcher[0])
	if err != nil {
		return setup{}, fmt.Errorf("find the launcher: %w", err)
	}
	path := filepath.Join(launcherFolder, filepath.Base(file))
	return p.launchFrom(path, s), t.put(path, &node{Kind: kindHostFile, Source: file})
}

func (p Program) launchFrom(path string, s setup) setup {
	s.Path, s.Args = path, slices.Concat([]string{path}, p.Launcher[1:], []string{s.Path}, s.Args[1:])
	return s
}
