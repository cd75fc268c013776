package compat_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

const (
	module  = "lull.dev/lull"
	apiFile = "api.zip"
)

func run(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = folder, &stderr
	// As for the binary, so that what is compiled for one serves the other.
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.Output()
	require.NoError(t, err, stderr.String())
	return strings.TrimSpace(string(output))
}

// apidiff runs the version that tools/go.mod pins, on the module in a folder.
func (b baseline) apidiff(t *testing.T, folder string, flags ...string) string {
	tool := run(t, filepath.Join(rig.Root(), "tools"), "go", "tool", "-n", "apidiff")
	export, err := filepath.Abs(b.path(apiFile))
	require.NoError(t, err)
	return run(t, folder, tool, append(flags, export, module)...)
}

// recordAPI keeps apidiff's export of the packages that another module can import.
func (b baseline) recordAPI(t *testing.T, release program) {
	whole := baseline(t.TempDir())
	whole.apidiff(t, release.root, "-m", "-w")
	exported, err := zip.OpenReader(whole.path(apiFile))
	require.NoError(t, err)
	defer exported.Close()
	local := []string{release.root, run(t, release.root, "go", "env", "GOMODCACHE")}
	private := regexp.MustCompile(`/(internal|test|cmd)/`)

	var kept bytes.Buffer
	archive := zip.NewWriter(&kept)
	for _, file := range exported.File {
		if private.MatchString(file.Name) {
			continue
		}
		data, err := fs.ReadFile(exported, file.Name)
		require.NoError(t, err)
		// Positions name this machine's folders. The format counts each string's bytes.
		for _, folder := range local {
			data = bytes.ReplaceAll(data, []byte(folder), bytes.Repeat([]byte("_"), len(folder)))
		}
		entry, err := archive.Create(file.Name)
		require.NoError(t, err)
		_, err = entry.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	b.write(t, apiFile, kept.String())
}

func (b baseline) apiBreaks(t *testing.T, root string) facts {
	return withoutCorrections(strings.FieldsFunc(b.apidiff(t, root, "-m", "-incompatible"), func(r rune) bool { return r == '\n' }))
}

func (b baseline) checkAPI(t *testing.T) {
	rig.DependOnSource(t)
	assert.Empty(t, b.apiBreaks(t, rig.Root()))

	t.Run("a removed name or a changed signature is caught", func(t *testing.T) {
		other := baseline(t.TempDir())
		other.write(t, "go.mod", "module "+module+"\n")
		other.write(t, "shared/function/errors.go", "package function\n\nfunc Permanent(cause string) error { return nil }\n")
		breaks := b.apiBreaks(t, string(other))
		assertCaught(t, breaks, `Permanent: changed from`)
		assertCaught(t, breaks, `Converge: removed`)
		assertCaught(t, breaks, `shared/kube: removed`)
	})
}
