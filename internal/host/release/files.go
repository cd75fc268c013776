package release

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/base/textfile"
)

// MaxBytes is objectfile's limit on a file.
const MaxBytes = 32 << 20

// ReadParts reads a file or folder of roles or CRDs. Those are whole without
// kustomize, so its files in a folder are passed over.
func ReadParts(path string) ([]objectfile.Object, error) {
	return readAll([]string{path}, func(name string) bool { return strings.HasPrefix(name, "kustomiz") })
}

func readAll(paths []string, skips func(name string) bool) ([]objectfile.Object, error) {
	var objects []objectfile.Object
	for _, path := range paths {
		files, err := filesOf(path, skips)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := readFile(file)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func filesOf(path string, skips func(name string) bool) ([]string, error) {
	if strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://") {
		return nil, fmt.Errorf("%s is not a file: download it first, or pipe it to --from -", path)
	}
	if info, err := os.Stat(path); path == textfile.Stdin || err != nil || !info.IsDir() {
		return []string{path}, refuseRecipe(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || skips(entry.Name()) {
			continue
		}
		file := filepath.Join(path, entry.Name())
		if err := refuseRecipe(file); err != nil {
			return nil, err
		}
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no .yaml, .yml or .json file directly in it", path)
	}
	return files, nil
}

// refuseRecipe fails for a file from which another tool makes manifests.
func refuseRecipe(file string) error {
	switch name := filepath.Base(file); {
	case name == "Chart.yaml" || filepath.Ext(name) == ".tgz":
		return fmt.Errorf("%s is a Helm chart, not manifests: %s", file, renderIt)
	case name == "kustomization.yaml" || name == "kustomization.yml" || name == "Kustomization":
		return notBuilt(file)
	}
	return nil
}

const renderIt = "render it with `helm template --include-crds`, and pipe that to --from -"

func notRendered(where string) error {
	return fmt.Errorf("%s has {{, so it is a Helm template that was not rendered: %s", where, renderIt)
}

func notBuilt(where string) error {
	return fmt.Errorf("%s is a kustomization, not manifests: build it with `kubectl kustomize`, and pipe that to --from -", where)
}

func readFile(file string) ([]objectfile.Object, error) {
	text, err := textfile.Read(file, MaxBytes)
	if err != nil {
		return nil, err
	}
	if file == textfile.Stdin {
		file = "standard input"
	}
	objects, err := objectfile.Parse(file, text)
	if err != nil {
		return nil, explain(file, text, err)
	}
	for _, object := range objects {
		if object.GroupVersionKind().Group == "kustomize.config.k8s.io" {
			return nil, notBuilt(object.Position.String())
		}
		// A template that quotes its actions is valid YAML, but no name has braces.
		if strings.Contains(object.GetAPIVersion()+object.GetNamespace()+object.GetName(), "{{") {
			return nil, notRendered(object.Position.String())
		}
	}
	return objects, nil
}

// explain improves on a parser's error from the document that caused it. Its
// patterns are compiled here, since a package's variables cost every cold start.
func explain(file string, text []byte, err error) error {
	line := 1
	for _, document := range bytes.SplitAfter(text, []byte("\n---")) {
		_, failure := objectfile.Parse(file, document)
		if failure == nil {
			line += bytes.Count(document, []byte("\n"))
			continue
		}
		// Actions within strings are harmless, and the parser fails in the same way without them.
		bare := regexp.MustCompile(`(?s)\{\{.*?\}\}`).ReplaceAllFunc(document, func(action []byte) []byte {
			return bytes.Repeat([]byte("\n"), bytes.Count(action, []byte("\n")))
		})
		if _, still := objectfile.Parse(file, bare); still == nil || still.Error() != failure.Error() {
			before, _, _ := bytes.Cut(document, []byte("{{"))
			return notRendered(fmt.Sprintf("%s, line %d,", file, line+bytes.Count(before, []byte("\n"))))
		}
		break
	}
	return err
}
