// Package compat_test holds the working tree to what each release's user docs show,
// and to all that it stored. A release's baseline is a folder in testdata/releases,
// recorded from its own source and binary. CONTRIBUTING.md says how to add one.
package compat_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

var (
	recordFrom = flag.String("record", "", "add the baseline of the release in this `clone`, whose bin/lull is built")
	recordAs   = flag.String("as", "", "the `name` of that release")
)

const (
	inputs   = "testdata/inputs"
	releases = "testdata/releases"
)

// program is lull at one version: its source and its binary.
type program struct {
	root, binary string
	// site is a user's program that was built on it, if one was.
	site string
}

func current(t *testing.T) program { return program{root: rig.Root(), binary: lulltest.Binary(t)} }

// baseline is the folder of one release.
type baseline string

func (b baseline) path(name ...string) string {
	return filepath.Join(string(b), filepath.Join(name...))
}

func (b baseline) write(t *testing.T, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	require.NoError(t, os.WriteFile(b.path(name), []byte(content), 0o644))
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// glob requires a match, so that no loop over files can pass by being empty.
func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, pattern)
	return paths
}

func TestReleases(t *testing.T) {
	if *recordFrom != "" {
		record(t, *recordFrom, *recordAs)
	}
	for _, folder := range glob(t, releases+"/*") {
		b := baseline(folder)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Run("Go programs", b.checkPrograms)
			t.Run("commands and flags", b.checkCommands)
			t.Run("settings", b.checkSettings)
			t.Run("lull.yaml", b.checkConfigFiles)
			t.Run("cluster", b.checkCluster)
		})
	}
}

func record(t *testing.T, clone, name string) {
	require.NotEmpty(t, name, "name the release with -as")
	b := baseline(filepath.Join(releases, name))
	require.NoDirExists(t, string(b), "a release's baseline is never recorded again")
	t.Cleanup(func() {
		if _, err := os.Stat(b.path(answersFile)); err != nil {
			assert.NoError(t, os.RemoveAll(string(b)), "half a baseline is left")
		}
	})
	clone, err := filepath.Abs(clone)
	require.NoError(t, err)
	release := program{root: clone, binary: filepath.Join(clone, "bin", "lull")}
	// The inputs will gain keys that this release does not know.
	require.NoError(t, os.CopyFS(b.path("config"), os.DirFS(inputs+"/config")))
	b.write(t, installFile, read(t, filepath.Join(inputs, installFile)))

	b.recordPrograms(t, release)
	b.write(t, commandsFile, commandsOf(t, release).String())
	b.write(t, settingsFile, settingsOf(read(t, referenceOf(release))).String())
	b.recordConfigFiles(t, release)
	b.recordCluster(t, b.withSite(t, release))
}

// broken is the program behind a shell script, in which `lull` runs it.
func (p program) broken(t *testing.T, script string) program {
	path := filepath.Join(t.TempDir(), "lull")
	quoted := "'" + strings.ReplaceAll(p.binary, "'", `'\''`) + "'"
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\nlull() { "+quoted+` "$@"; }`+"\n"+script+"\n"), 0o755))
	return program{root: p.root, binary: path}
}
