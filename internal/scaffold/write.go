package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// requireEmpty allows for the .git of a repository that was cloned to hold the module.
func requireEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s cannot be the module's folder: %w", dir, err)
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s exists already and is not empty: choose a new folder", dir)
		}
	}
	return nil
}

// paths are the files and folders that were made, each after its parent.
type paths []string

// write replaces no file. With an error too, it returns what it has made.
func write(dir string, files map[string][]byte) (paths, error) {
	var made paths
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := made.addFile(filepath.Join(dir, filepath.FromSlash(name)), files[name]); err != nil {
			return made, err
		}
	}
	return made, nil
}

func (p *paths) addFile(path string, content []byte) error {
	if err := p.addFolder(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	*p = append(*p, path)
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func (p *paths) addFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := p.addFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		return err
	}
	*p = append(*p, path)
	return nil
}

// undo removes what was made, and returns the cause.
func (p paths) undo(cause error) error {
	for _, path := range slices.Backward(p) {
		if err := os.Remove(path); err != nil {
			return fmt.Errorf("%w, and then: %w", cause, err)
		}
	}
	return cause
}
