package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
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
