package knfunc_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/test/rig"
)

// builderTree copies what func hands to a builder: the tree less .funcignore.
func builderTree(t *testing.T) string {
	t.Helper()
	ignored := []string{"/.git"}
	for line := range strings.Lines(string(read(t, rig.Root(), ".funcignore"))) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		require.Regexp(t, `^/[-./\w]+\w$`, line, "this test understands only paths from the root, with no wildcard")
		require.NotEqual(t, "/.func", line, "the scaffolding is there")
		ignored = append(ignored, line)
	}
	tree := t.TempDir()
	require.NoError(t, fs.WalkDir(os.DirFS(rig.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		isIgnored := slices.Contains(ignored, "/"+name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && isIgnored:
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(tree, name), 0o700)
		case isIgnored || !entry.Type().IsRegular():
			return nil
		}
		return os.WriteFile(filepath.Join(tree, name), read(t, rig.Root(), name), 0o600)
	}))
	return tree
}

// `go mod vendor` loads the tests of every package too, and fails on an import
// that .funcignore hides. TestScaffoldBuildsForArm_Long compiles the same tree.
func TestThePackBuilderCanVendorTheTree_Long(t *testing.T) {
	tree := builderTree(t)
	root, err := readFuncYAML(tree)
	require.NoError(t, err)
	run := func(args ...string) (string, error) {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = tree, append(os.Environ(), "GOWORK=off")
		for _, variable := range root.Build.Envs {
			command.Env = append(command.Env, variable.Name+"="+variable.Value)
		}
		output, err := command.CombinedOutput()
		return string(output), err
	}
	output, err := run("mod", "vendor")
	require.NoError(t, err, output)
	output, err = run("list", "-mod=vendor", "-deps", ".")
	require.NoError(t, err, output)
	require.Contains(t, output, "lull.dev/lull/functions\n")

	// With no proxy, so that the missing package is not looked for elsewhere.
	root.Build.Envs = append(root.Build.Envs, knfunc.Env{Name: "GOPROXY", Value: "off"})
	const hiddenImport = "package functions_test\n\nimport _ \"lull.dev/lull/test/hidden\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(tree, "functions", "hidden_test.go"), []byte(hiddenImport), 0o600))
	output, err = run("mod", "vendor")
	require.Error(t, err, "a test that imports what is hidden must fail this one")
	require.Contains(t, output, "lull.dev/lull/test/hidden")
}

func TestGitIgnoresTheFolderThatFuncWrites(t *testing.T) {
	require.Contains(t, strings.Fields(string(read(t, rig.Root(), ".gitignore"))), "/.func", "or func would add it")
}
