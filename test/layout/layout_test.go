// Package layout_test keeps shared code free of the bundled functions. The
// direction of imports is held by depguard, in .golangci.yml.
package layout_test

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions"
)

// bundledNames matches the functions' names, and those of the custom kinds that they use.
func bundledNames() *regexp.Regexp {
	var names []string
	for _, fn := range functions.All() {
		names = append(names, fn.Name)
		spec, _ := fn.Configure(nil) // It declares its kinds with a setting missing too.
		for _, permission := range spec.Permissions {
			if permission.Kind.Custom {
				names = append(names, permission.Kind.Name)
			}
		}
	}
	return regexp.MustCompile("(?i)" + strings.Join(names, "|"))
}

// mentions are the lines of shared code that name a bundled function. Tests may.
func mentions(t *testing.T, repository fs.FS) (found []string) {
	names := bundledNames()
	visit := func(path string, _ fs.DirEntry, err error) error {
		if path == "internal/bundled" {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repository, path)
		for i, line := range strings.Split(string(source), "\n") {
			if name := names.FindString(line); name != "" {
				found = append(found, fmt.Sprintf("%s:%d: %s", path, i+1, name))
			}
		}
		return err
	}
	for _, folder := range []string{"internal", "shared", "sources"} {
		require.NoError(t, fs.WalkDir(repository, folder, visit))
	}
	return found
}

func TestSharedCodeNamesNoBundledFunction(t *testing.T) {
	assert.Empty(t, mentions(t, os.DirFS("../..")), "move it to internal/bundled, or take it from the function's declaration")
}

func TestAMentionIsFound(t *testing.T) {
	mention := &fstest.MapFile{Data: []byte("package p\n\n// As for PodStatus.\n")}
	assert.Equal(t, []string{"internal/install/a.go:3: PodStatus", "shared/b.go:3: PodStatus"}, mentions(t, fstest.MapFS{
		"internal/install/a.go": mention, "shared/b.go": mention, "internal/bundled/c.go": mention, "sources/d_test.go": mention,
	}))
}
