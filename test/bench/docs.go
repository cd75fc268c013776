package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	page       = "docs/performance.md"
	readme     = "README.md"
	dayPicture = "docs/day.svg"
)

// section is a part of a file that a run rewrites. With no name, it is the whole file.
type section struct{ file, name, text string }

func (s section) write() error {
	path := filepath.Join(root, s.file)
	if s.name == "" {
		return os.WriteFile(path, []byte(s.text), 0o644)
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := s.into(string(old))
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// into replaces what stands between the section's two comments.
func (s section) into(text string) (string, error) {
	start, end := "<!-- bench: "+s.name+" -->", "<!-- end -->"
	before, rest, started := strings.Cut(text, start)
	_, after, ended := strings.Cut(rest, end)
	if !started || !ended {
		return "", fmt.Errorf("%s needs %s and then %s", s.file, start, end)
	}
	return before + start + "\n\n" + s.text + "\n" + end + after, nil
}
