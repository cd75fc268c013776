package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// maxLinks is the kernel's limit for one path.
	maxLinks = 40
	// fileMode suits both a mounted script and a key that must be its owner's alone.
	fileMode = 0o700
)

type kind int

const (
	kindFolder     kind = iota // made in memory, with Children
	kindFile                   // made in memory, with Content
	kindLink                   // a symbolic link to Source
	kindHostFolder             // this machine's Source, read-only
	kindHostFile               // likewise
	kindProc                   // the sandbox's own processes
)

type access int

const (
	accessInherited access = iota
	accessReadOnly
	accessWritable
)

type node struct {
	Kind     kind             `json:",omitempty"`
	Access   access           `json:",omitempty"`
	Source   string           `json:",omitempty"`
	Content  []byte           `json:",omitempty"`
	Children map[string]*node `json:",omitzero"`
}

// A tree is the plan of a sandbox's file system. Symbolic links are followed here,
// in the plan, so that none leads out of it, and nothing is ever made on this machine.
type tree struct{ Root *node }

// newTree starts from a folder of this machine, whose path has no links, or from nothing.
func newTree(folder string) tree {
	if folder == "" {
		return tree{newFolder()}
	}
	root := &node{Kind: kindHostFolder, Source: folder}
	root.open()
	return tree{root}
}

func newFolder() *node { return &node{Children: map[string]*node{}} }

// hostNode stands for what is at path. It is nil for a socket, a pipe, a device and nothing.
func hostNode(path string) *node {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil
	case info.IsDir():
		return &node{Kind: kindHostFolder, Source: path}
	case info.Mode().IsRegular():
		return &node{Kind: kindHostFile, Source: path}
	case info.Mode()&fs.ModeSymlink != 0:
		if target, err := os.Readlink(path); err == nil {
			return &node{Kind: kindLink, Source: target}
		}
	}
	return nil
}

// open turns a folder of this machine into one in memory with the same entries, which can then be changed.
func (n *node) open() {
	if n.Kind != kindHostFolder {
		return
	}
	source := n.Source
	*n = node{Access: accessReadOnly, Children: map[string]*node{}}
	entries, _ := os.ReadDir(source) // What the user cannot list, the program does not see.
	for _, entry := range entries {
		if child := hostNode(filepath.Join(source, entry.Name())); child != nil {
			n.Children[entry.Name()] = child
		}
	}
}

// at is the node at a clean path with no links above it, or nil.
func (t tree) at(path string) *node {
	n := t.Root
	for _, name := range split(path) {
		if n.Kind == kindHostFolder {
			n = hostNode(filepath.Join(n.Source, name))
		} else {
			n = n.Children[name]
		}
		if n == nil {
			return nil
		}
	}
	return n
}

// resolve follows the links in path, whose end need not exist, and also returns where they were.
func (t tree) resolve(path string) (resolved string, links []string, _ error) {
	resolved = "/"
	for rest := split(path); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		n := t.at(next)
		if n == nil || n.Kind != kindLink {
			resolved = next
			continue
		}
		if links = append(links, next); len(links) > maxLinks {
			return "", nil, fmt.Errorf("%q has a loop of symbolic links", path)
		}
		if filepath.IsAbs(n.Source) {
			resolved = "/"
		}
		rest = append(split(n.Source), rest...)
	}
	return resolved, links, nil
}

// folder makes path a folder in memory, in place of any file on the way.
func (t tree) folder(path string) (*node, error) {
	resolved, _, err := t.resolve(path)
	if err != nil {
		return nil, err
	}
	n := t.Root
	for _, name := range split(resolved) {
		child := n.Children[name]
		if child == nil || (child.Kind != kindFolder && child.Kind != kindHostFolder) {
			child = newFolder()
			n.Children[name] = child
		}
		child.open()
		n = child
	}
	return n, nil
}

// put sets n at path, in place of whatever is there.
func (t tree) put(path string, n *node) error {
	path = filepath.Clean(path)
	if !filepath.IsAbs(path) || path == "/" {
		return fmt.Errorf("%q is not the absolute path of a file", path)
	}
	parent, err := t.folder(filepath.Dir(path))
	if err != nil {
		return err
	}
	parent.Children[filepath.Base(path)] = n
	return nil
}

// remove takes away what is at a path with no links above it.
func (t tree) remove(path string) {
	if t.at(path) == nil {
		return
	}
	if parent, err := t.folder(filepath.Dir(path)); err == nil {
		delete(parent.Children, filepath.Base(path))
	}
}

func split(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}
