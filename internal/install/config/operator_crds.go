package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/shared/function"
)

// crd is a CustomResourceDefinition, and the little of it that a watch needs.
type crd struct {
	Spec struct {
		Group, Scope string
		Names        struct{ Kind, Plural string }
	}
	document []byte
}

// correct replaces what an operator guessed of its kind, having no cluster to ask.
func (c crd) correct(watches []function.Watch) {
	for i := range watches {
		kind := &watches[i].Kind
		if kind.Group == c.Spec.Group && kind.Name == c.Spec.Names.Kind {
			kind.Plural, kind.Namespaced, kind.Custom = c.Spec.Names.Plural, c.Spec.Scope == "Namespaced", true
		}
	}
}

func readCRDs(paths []string) ([]crd, error) {
	var all []crd
	for _, path := range paths {
		files, err := manifestsIn(path)
		if err != nil {
			return nil, err
		}
		before := len(all)
		for _, file := range files {
			crds, err := crdsIn(file)
			if err != nil {
				return nil, err
			}
			all = append(all, crds...)
		}
		if len(all) == before {
			return nil, fmt.Errorf("%s holds no CustomResourceDefinition: Kubebuilder keeps them in config/crd/bases", path)
		}
	}
	return all, nil
}

// manifestsIn gives a file itself, or those directly in a folder, less kustomize's own.
func manifestsIn(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if isManifest && !strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(entry.Name(), "kustomiz") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

// crdsIn passes over other objects, so that it can read a release's whole manifest.
func crdsIn(file string) ([]crd, error) {
	objects, err := objectfile.Read(file)
	if err != nil {
		return nil, err
	}
	var crds []crd
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		read, err := objectfile.Decode[crd](object)
		if err != nil || !isLabel(read.Spec.Names.Plural) {
			return nil, fmt.Errorf("%s is not a whole CustomResourceDefinition: it needs spec.group, spec.scope and spec.names", object.Position)
		}
		read.document, err = object.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.Position, err)
		}
		crds = append(crds, read)
	}
	return crds, nil
}
