package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/declaration"
)

// WriteDir writes folders under dir, beside the functions that earlier runs put
// there, whose names it returns. Of the folders that it writes, it removes the
// files that are no longer rendered. It touches no YAML file of anyone else's,
// and finds every reason to refuse before its first write.
func WriteDir(dir string, folders []Folder) (kept []string, err error) {
	out := outputDir{dir: dir, root: os.DirFS(dir)}
	files, err := Files(folders)
	if err != nil {
		return nil, err
	}
	indexSetup(files, files[path.Join(CRDs, kustomization)] != nil || out.has(path.Join(CRDs, kustomization)))
	if err := out.requireOurs(files); err != nil {
		return nil, err
	}
	entries := parseIndex(files[kustomization])
	earlier := out.index(".")
	// Release 603d3f5 listed it here, where deleting the install would take the CRDs.
	delete(earlier, CRDs)
	// A folder that the user has deleted leaves the index.
	maps.DeleteFunc(earlier, func(name, _ string) bool { return entries[name] != "" || !out.has(path.Join(name, kustomization)) })

	needsSource := false
	for _, name := range slices.Sorted(maps.Keys(earlier)) {
		if name == QuietSource {
			continue
		}
		quiet, err := out.requireFit(name, folders)
		if err != nil {
			return nil, err
		}
		kept, needsSource = append(kept, name), needsSource || quiet
	}
	// Only the listed folders are cleared: any other may be another install's.
	cleared := append(slices.Collect(maps.Keys(entries)), Setup)
	if earlier[QuietSource] != "" && !needsSource {
		delete(earlier, QuietSource)
		cleared = append(cleared, QuietSource)
	}
	maps.Copy(entries, earlier)
	files[kustomization] = formatIndex(topNotice, entries)
	out.keepCRDs(files)
	return kept, out.write(files, cleared)
}

// outputDir is a folder that earlier runs may have written to.
type outputDir struct {
	dir  string
	root fs.FS
}

func (o outputDir) path(name string) string { return filepath.Join(o.dir, filepath.FromSlash(name)) }

func (o outputDir) has(name string) bool {
	_, err := fs.Stat(o.root, name)
	return err == nil
}

func isGenerated(content []byte) bool {
	// By any program, and with any line end, which a checkout may have changed.
	return bytes.Contains(content, []byte(noticeHead)) && bytes.Contains(content, []byte(noticeTail))
}

func (o outputDir) requireOurs(files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, err := os.ReadFile(o.path(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case path.Ext(name) == ".yaml" && !isGenerated(content):
			return fmt.Errorf("%s was not written by lull, and would be overwritten: move it, or choose another --output-dir", o.path(name))
		}
	}
	return nil
}

// index reads a folder's kustomization. One that is missing lists nothing.
func (o outputDir) index(folder string) map[string]string {
	content, _ := fs.ReadFile(o.root, path.Join(folder, kustomization))
	return parseIndex(content)
}

// keepCRDs lists other functions' CRDs too, since one folder holds them all.
func (o outputDir) keepCRDs(files map[string][]byte) {
	name := path.Join(CRDs, kustomization)
	if files[name] == nil {
		return
	}
	entries := o.index(CRDs)
	maps.DeleteFunc(entries, func(file, _ string) bool { return !o.has(path.Join(CRDs, file)) })
	maps.Copy(entries, parseIndex(files[name]))
	files[name] = formatIndex(generatedNotice, entries)
}

// requireFit refuses to rewrite the shared folders in a way that would break a
// function that stays. It reports whether that function needs the quiet source.
func (o outputDir) requireFit(name string, folders []Folder) (quiet bool, err error) {
	// What is not a function's folder was listed by hand, and stays listed.
	if !o.has(path.Join(name, triggerFile)) {
		return false, nil
	}
	var trigger knative.Trigger
	if err := o.read(path.Join(name, triggerFile), &trigger); err != nil {
		return false, err
	}
	for _, object := range Objects(folders...) {
		ours, isTrigger := object.(*knative.Trigger)
		if !isTrigger {
			continue
		}
		sameAuthentication := (ours.Spec.Subscriber.Audience == nil) == (trigger.Spec.Subscriber.Audience == nil)
		if ours.Namespace != trigger.Namespace || ours.Spec.Broker != trigger.Spec.Broker || !sameAuthentication {
			return false, o.misfit(name, "has another namespace, broker or authentication")
		}
	}
	if !o.has(path.Join(name, declarationFile)) {
		return false, o.misfit(name, "has no "+declarationFile)
	}
	var configMap corev1.ConfigMap
	if err := o.read(path.Join(name, declarationFile), &configMap); err != nil {
		return false, err
	}
	declared, err := declaration.Decode(&configMap)
	if err != nil {
		return false, o.misfit(name, "has a declaration that cannot be used: "+err.Error())
	}
	return declared.Source == declaration.Quiet, nil
}

func (o outputDir) misfit(name, cause string) error {
	return fmt.Errorf("%s %s: render it in the same run, delete it, or choose another --output-dir", o.path(name), cause)
}

func (o outputDir) read(name string, into Object) error {
	content, err := os.ReadFile(o.path(name))
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s: %w", o.path(name), err)
	}
	return nil
}

// write also removes, from the cleared folders, the generated files that are not among files.
func (o outputDir) write(files map[string][]byte, cleared []string) error {
	if err := WriteFiles(o.dir, files); err != nil {
		return err
	}
	for _, folder := range cleared {
		names, _ := fs.Glob(o.root, folder+"/*.yaml") // Only a bad pattern is an error.
		for _, name := range names {
			content, err := fs.ReadFile(o.root, name)
			if err != nil || files[name] != nil || !isGenerated(content) {
				continue
			}
			if err := os.Remove(o.path(name)); err != nil {
				return err
			}
		}
		_ = os.Remove(o.path(folder)) // It goes only if that left it empty.
	}
	return nil
}
