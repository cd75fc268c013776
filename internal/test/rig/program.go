package rig

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Program is the path of a program that a test needs, such as kubectl. If it is
// missing the test is skipped, or with CI=true it fails. The name must be among
// the Makefile's TEST_PROGRAMS, so that `make test` tells of the skip.
func Program(t testing.TB, name string) string {
	t.Helper()
	makefile, err := os.ReadFile(filepath.Join(Root(), "Makefile"))
	require.NoError(t, err)
	listed := regexp.MustCompile(`(?m)^TEST_PROGRAMS := .*`).Find(makefile)
	require.Contains(t, strings.Fields(string(listed)), name, "add it to the Makefile's TEST_PROGRAMS, and install it in .ci/run")
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not on PATH", name)
	}
	require.NoError(t, err, "CI skips no test")
	return path
}

// DependOnSource is for a test that has another program compile the module.
// go test cannot see what that program reads, and would go on reporting a
// cached pass after the source had changed.
func DependOnSource(t testing.TB) {
	t.Helper()
	require.NoError(t, statSource())
}

var statSource = sync.OnceValue(func() error {
	return filepath.WalkDir(Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == ".git" || name == "bin" || name == "dist") {
			return filepath.SkipDir
		}
		_, err = os.Lstat(path) // go test notes this call.
		return err
	})
})
