package main

import (
	"archive/tar"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

// epoch stands for every time, so that bytes depend on content alone.
var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	content    []byte
	executable bool
}

// tree is files by slash-separated path.
type tree map[string]file

// add reads a file, or all in a folder, and puts it under prefix.
func (t tree) add(prefix string, from fs.FS, root string) error {
	return fs.WalkDir(from, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(from, name)
		t[path.Join(prefix, name)] = file{content: content}
		return err
	})
}

func (t tree) addProgram(name string, program binary) error {
	content, err := os.ReadFile(program.path)
	t[name] = file{content: content, executable: true}
	return err
}

// writeTar gives every entry to root, and lets anyone read it.
func (t tree) writeTar(w io.Writer) error {
	headers := map[string]*tar.Header{}
	for name, f := range t {
		headers[name] = &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(f.content)), ModTime: epoch}
		if f.executable {
			headers[name].Mode = 0o755
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			headers[dir] = &tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755, ModTime: epoch}
		}
	}
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := archive.WriteHeader(headers[name]); err != nil {
			return err
		}
		if _, err := archive.Write(t[name].content); err != nil {
			return err
		}
	}
	return archive.Close()
}
