package manifests_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/rig"
)

func writeDir(t *testing.T, dir string, folders []manifests.Folder) (kept []string) {
	t.Helper()
	kept, err := manifests.WriteDir(dir, folders)
	require.NoError(t, err)
	return kept
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, root := map[string]string{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func TestRenderingOneFunctionAgainChangesNoFile(t *testing.T) {
	dir := t.TempDir()
	require.Empty(t, writeDir(t, dir, render(t, "source: quiet", allFive...)))
	before := contents(t, dir)
	for _, name := range allFive {
		require.Len(t, writeDir(t, dir, render(t, "source: quiet", name)), 4)
		require.Equal(t, before, contents(t, dir), name)
	}
}

func TestTheQuietSourceStaysWhileAnyFunctionNeedsIt(t *testing.T) {
	dir := t.TempDir()
	writeDir(t, dir, render(t, "source: quiet", "workloadguard"))
	require.Equal(t, []string{"workloadguard"}, writeDir(t, dir, render(t, "source: stock", "podstatus")))
	require.Contains(t, string(kustomize(t, dir)), "kind: ContainerSource")

	writeDir(t, dir, render(t, "source: stock", "workloadguard"))
	require.NotContains(t, string(kustomize(t, dir)), "kind: ContainerSource")
	require.NoDirExists(t, filepath.Join(dir, manifests.QuietSource))
}

func TestADeletedFolderLeavesTheIndexAndItsCRDStays(t *testing.T) {
	dir := t.TempDir()
	writeDir(t, dir, render(t, "", "podstatus", "workloadguard"))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "workloadguard")))
	require.Empty(t, writeDir(t, dir, render(t, "", "podstatus")))
	built := string(kustomize(t, dir))
	require.NotContains(t, built, "lull-workloadguard")
	require.Contains(t, string(kustomize(t, filepath.Join(dir, "0-setup"))), "name: workloadguards.lull.dev")
}

func TestDeletingTheFolderTakesNeitherTheCRDsNorTheNamespace(t *testing.T) {
	const setupKinds = `(?m)^kind: (Namespace|CustomResourceDefinition)$`
	dir := t.TempDir()
	for file, wanted := range map[string]int{"": 2, "broker: theirs": 1} {
		writeDir(t, dir, render(t, file, "workloadguard"))
		require.NotRegexp(t, setupKinds, string(kustomize(t, dir)))
		require.Len(t, regexp.MustCompile(setupKinds).FindAll(kustomize(t, filepath.Join(dir, "0-setup")), -1), wanted)
	}
	for _, folder := range []string{"config", "config/base", "deploy/overlay", "deploy/kn-func"} {
		require.NotRegexp(t, setupKinds, string(kustomize(t, filepath.Join(rig.Root(), folder))), folder)
	}
}

func TestWriteDirRemovesItsOwnFilesAndSparesOthers(t *testing.T) {
	dir := t.TempDir()
	writeDir(t, dir, render(t, "functions: {podstatus: {cronJob: {}}}"))
	patch := filepath.Join(dir, "podstatus", "patch.yaml")
	require.NoError(t, os.WriteFile(patch, []byte("mine"), 0o600))
	writeDir(t, dir, render(t, "", "podstatus"))
	require.NoFileExists(t, filepath.Join(dir, "podstatus", "cronjob.yaml"))
	require.FileExists(t, patch)
}

func TestWriteDirWritesNothingThatWouldBreakWhatIsThere(t *testing.T) {
	for _, c := range []struct{ file, remove, overwrite, refusal string }{
		{file: "namespace: other", refusal: "another namespace"},
		{file: "broker: theirs", refusal: "another namespace, broker"},
		{file: "authentication: {enabled: true}", refusal: "or authentication"},
		{file: "source: quiet", remove: "workloadguard/declaration.yaml", refusal: "has no declaration.yaml: render it in the same run"},
		{file: "source: quiet", overwrite: "kustomization.yaml", refusal: "was not written by lull"},
	} {
		dir := t.TempDir()
		writeDir(t, dir, render(t, "source: quiet", "workloadguard"))
		if c.remove != "" {
			require.NoError(t, os.Remove(filepath.Join(dir, c.remove)))
		}
		if c.overwrite != "" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, c.overwrite), []byte("mine"), 0o600))
		}
		before := contents(t, dir)
		_, err := manifests.WriteDir(dir, render(t, c.file, "podstatus"))
		require.ErrorContains(t, err, c.refusal)
		require.Equal(t, before, contents(t, dir))
	}
}
