package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	page      = "docs/performance.md"
	chartFile = "docs/performance.svg"
)

func (r *results) rewriteDocs() error {
	old, err := os.ReadFile(filepath.Join(root, page))
	if err != nil {
		return err
	}
	text, err := withSections(string(old), r.sections())
	if err != nil {
		return fmt.Errorf("%s: %w", page, err)
	}
	if err := os.WriteFile(filepath.Join(root, page), []byte(text), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, chartFile), []byte(r.chart()), 0o644)
}

// withSections replaces what stands between each section's two comments.
func withSections(text string, sections []section) (string, error) {
	const end = "<!-- end -->"
	for _, s := range sections {
		start := "<!-- bench: " + s.name + " -->"
		before, rest, started := strings.Cut(text, start)
		_, after, ended := strings.Cut(rest, end)
		switch {
		case !started || !ended:
			return "", fmt.Errorf("it needs %s and then %s", start, end)
		case s.text == "":
			return "", fmt.Errorf("the run has nothing for %q: leave -measures out", s.name)
		}
		text = before + start + "\n\n" + s.text + "\n" + end + after
	}
	return text, nil
}
