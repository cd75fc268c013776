package compat_test

import (
	"bytes"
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

const (
	// programsFolder is a user's module, with all the Go that a release's docs show.
	programsFolder = "programs"
	userModule     = "example.com/limits"
	lullModule     = "lull.dev/lull"
	adaptFolder    = "shared/adapt"
)

// recordPrograms keeps the code that the release creates, its docs/example, and the inputs' own.
func (b baseline) recordPrograms(t *testing.T, release program) {
	created := filepath.Join(t.TempDir(), "limits")
	lulltest.CLI{T: t, Program: release.binary}.Run("create", created, "--module", userModule, "--from", release.root).Exits(0)
	b.copyCode(t, created, "", ".go")
	b.copyCode(t, filepath.Join(release.root, "docs", "example"), "example", "")
	b.copyCode(t, filepath.Join(inputs, programsFolder), "", "")
	b.write(t, programsFolder+"/go.mod", "module "+userModule+"\n")
}

func (b baseline) copyCode(t *testing.T, from, to, suffix string) {
	require.NoError(t, fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(name, suffix) {
			code := strings.ReplaceAll(read(t, filepath.Join(from, name)), lullModule+"/docs/", userModule+"/")
			b.write(t, filepath.Join(programsFolder, to, name), code)
		}
		return err
	}))
}

// goCommand runs in the baseline's module, with the lull in root and that lull's requirements.
func (b baseline) goCommand(t *testing.T, root, verb string, args ...string) (output string, err error) {
	rig.DependOnSource(t)
	requirements := baseline(t.TempDir())
	requirements.write(t, "go.sum", read(t, filepath.Join(root, "go.sum")))
	requirements.write(t, "go.mod", read(t, filepath.Join(root, "go.mod")))
	run := func(args ...string) error {
		command := exec.CommandContext(t.Context(), "go", args...)
		// As for the binary, so that what is compiled for one serves the other.
		command.Dir, command.Env = b.path(programsFolder), append(os.Environ(), "CGO_ENABLED=0")
		text, err := command.CombinedOutput()
		output = string(bytes.TrimSpace(text))
		return err
	}
	modfile := requirements.path("go.mod")
	require.NoError(t, run("mod", "edit", "-module", userModule, "-require", lullModule+"@v0.0.0", "-replace", lullModule+"="+root, modfile), output)
	// This is the upgrade step for a program that imports adapt, which was once in lull's module.
	if adapt := filepath.Join(root, adaptFolder); isModule(adapt) {
		const path = lullModule + "/" + adaptFolder
		require.NoError(t, run("mod", "edit", "-require", path+"@v0.0.0", "-replace", path+"="+adapt, modfile), output)
	}
	err = run(append([]string{verb, "-modfile", modfile}, args...)...)
	return output, err
}

func isModule(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "go.mod"))
	return err == nil
}

// withSite builds the user's program on p's packages.
func (b baseline) withSite(t *testing.T, p program) program {
	p.site = filepath.Join(t.TempDir(), site)
	output, err := b.goCommand(t, p.root, "build", "-o", p.site, "./cmd/site")
	require.NoError(t, err, output)
	return p
}

// checkPrograms leaves out the fault matrices, which judge a function and not lull.
func (b baseline) checkPrograms(t *testing.T) {
	output, err := b.goCommand(t, rig.Root(), "test", "-vet=off", "-skip", "^TestFaults$", "./...")
	require.NoError(t, err, output)

	t.Run("a renamed function is caught", func(t *testing.T) {
		renamed := baseline(t.TempDir())
		renamed.write(t, "go.mod", read(t, filepath.Join(rig.Root(), "go.mod")))
		renamed.write(t, "go.sum", read(t, filepath.Join(rig.Root(), "go.sum")))
		renamed.write(t, "shared/function/function.go", "package function\n\nfunc Define() {}\n")
		renamed.write(t, "shared/kube/kube.go", "package kube\n")
		output, err := b.goCommand(t, string(renamed), "build", "-gcflags=-e", "./example")
		require.Error(t, err)
		assert.Contains(t, output, "undefined: function.Declare")
	})
}
