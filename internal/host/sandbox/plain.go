package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// plain prepares to run p with no namespaces: it gets a clean environment and home, and no more.
func (p Program) plain() (setup, error) {
	executable, err := p.Executable()
	if err != nil {
		return setup{}, err
	}
	env := p.environment(interpreters(executable))
	if env["TMPDIR"] == "" {
		env["TMPDIR"] = "/tmp"
	}
	t := newTree("")
	if err := p.place(t); err != nil {
		return setup{}, err
	}
	scratch := os.TempDir()
	if writable("/dev/shm") {
		scratch = "/dev/shm" // Files may hold Secrets, and this is memory.
	}
	s := setup{Path: executable, Args: p.Command, Env: env, Tree: t.Root, Scratch: scratch}
	if len(p.Launcher) > 0 {
		s = p.launchFrom(p.Launcher[0], s)
	}
	return s, nil
}

func startPlain(program setup, folder string) (int, error) {
	moved := map[string]bool{}
	var write func(path string, n *node) error
	write = func(path string, n *node) error {
		moved[path] = path != "/"
		if n.Kind == kindFile {
			return os.WriteFile(filepath.Join(folder, path), n.Content, fileMode)
		}
		if err := os.MkdirAll(filepath.Join(folder, path), 0o700); err != nil {
			return err
		}
		for name, child := range n.Children {
			if err := write(filepath.Join(path, name), child); err != nil {
				return err
			}
		}
		return nil
	}
	if err := write("/", program.Tree); err != nil {
		return 0, err
	}
	for name, value := range program.Env {
		if moved[strings.TrimSuffix(value, "/")] {
			program.Env[name] = folder + value
		}
	}
	return spawn(program)
}
