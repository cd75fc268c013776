package scaffold

import (
	"context"
	"go/format"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// contents are the files under dir by path, and its folders as empty text.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		found[path] = ""
		if entry.Type().IsRegular() {
			found[path] = read(t, dir, path)
		}
		return nil
	}))
	return found
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = dir, t.Output()
	command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	output, err := command.Output()
	require.NoError(t, err, args)
	return string(output)
}

func TestBadInputIsRefusedAndNothingIsWritten(t *testing.T) {
	lull, root := lulltest.CLI{T: t, Program: lulltest.Binary(t)}, rig.Root()
	t.Chdir(t.TempDir())
	_, err := write(".", map[string][]byte{
		"taken/notes.txt": []byte("mine"),
		"other/go.mod":    []byte("module example.com/other\ngo 1.26\n"),
	})
	require.NoError(t, err)
	before := contents(t, ".")
	for _, test := range []struct{ dir, module, clone, cause string }{
		{"", "example.com/a", root, "give one folder"},
		{"taken", "example.com/a", root, "taken exists already and is not empty"},
		{"taken/notes.txt", "example.com/a", root, "cannot be the module's folder"},
		{"taken/notes.txt/a", "example.com/a", root, "cannot be the module's folder"},
		{"new/Bad_Name", "example.com/a", root, `"Bad_Name" cannot name a function`},
		{"new/9lives", "example.com/a", root, "pass --name"},
		{"new/source", "example.com/a", root, "lull keeps that name"},
		{"new/" + strings.Repeat("a", 41), "example.com/a", root, "up to 40"},
		{"new/a", "", root, "give the module's path"},
		{"new/a", "example.com/a b", root, "--module: malformed module path"},
		{"new/a", "https://example.com/a", root, "--module: malformed module path"},
		{"new/a", "fmt", root, "such as example.com/limits"},
		{"new/a", "example.com/a/v2", root, "ends in a major version"},
		{"new/a", "lull.dev/lull/a", root, "lull's own path"},
		{"new/a", "k8s.io/api", root, "taken by a module that lull requires"},
		{"new/a", "example.com/a", "", "give the folder of a clone"},
		{"new/a", "example.com/a", "missing", "missing is no clone of lull"},
		{"new/a", "example.com/a", "other", "not that of lull.dev/lull"},
	} {
		result := lull.Run("create", test.dir, "--module", test.module, "--from", test.clone).Exits(2, test.cause)
		assert.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
		require.Equal(t, before, contents(t, "."), test.cause)
	}
}

func TestAnInterruptedCreateLeavesNothing(t *testing.T) {
	parent := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Module{Dir: filepath.Join(parent, "new", "a"), Path: "example.com/a", Clone: rig.Root()}.Create(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, map[string]string{".": ""}, contents(t, parent))
}

func TestAFileThatAppearsMeanwhileIsKept(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "z"), []byte("mine"), 0o600))
	made, err := write(dir, map[string][]byte{"a/b": nil, "z": nil})
	require.ErrorIs(t, made.undo(err), fs.ErrExist)
	require.Equal(t, map[string]string{".": "", "z": "mine"}, contents(t, dir))
}

func TestAwkwardNamesGiveSoundGo_Long(t *testing.T) {
	root := rig.Root()
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("cloned/.git", 0o700))
	for want, module := range map[string]Module{
		"team-ops": {Dir: "my src/team ops/", Path: "example.com/myfunction", Clone: root},
		"go":       {Dir: "cloned", Name: "go", Path: "example.com/Ops.Tools", Clone: root},
	} {
		created, err := module.Create(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, created.Name)
		require.FileExists(t, filepath.Join(module.Dir, "cmd", want, "main.go"))
		goCommand(t, module.Dir, "list", "-buildvcs=false", "-export", "./...") // It compiles, and does not link.
		for path, content := range contents(t, module.Dir) {
			assert.NotContains(t, strings.ReplaceAll(content, module.Path, ""), placeholder, path)
			if filepath.Ext(path) == ".go" {
				formatted, err := format.Source([]byte(content))
				require.NoError(t, err)
				assert.Equal(t, string(formatted), content)
			}
		}
	}
}

func TestAModuleThatCannotBeTidiedFindsItsClone_Long(t *testing.T) {
	root, dir := rig.Root(), t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.Symlink(root, "my clone"))
	t.Run("with no go command", func(t *testing.T) {
		t.Setenv("PATH", "")
		created, err := Module{Dir: "a", Path: "example.com/a", Clone: "my clone"}.Create(t.Context())
		require.NoError(t, err)
		require.False(t, created.Tidy)
	})
	folders := goCommand(t, "a", "list", "-deps", "-test", "-f", "{{.Dir}}", "./...")
	require.Contains(t, folders, filepath.Join(dir, "my clone", "shared", "cli"))
}
