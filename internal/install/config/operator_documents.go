package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"lull.dev/lull/internal/base/textfile"
	"lull.dev/lull/shared/function"
)

// maxManifestBytes allows for CRDs that embed a pod's schema.
const maxManifestBytes = 16 << 20

// document is one Kubernetes object of a YAML or JSON file.
type document struct {
	// place is the file, and which of its documents this is.
	place, kind string
	json        []byte
}

func readDocuments(path string) ([]document, error) {
	text, err := textfile.Read(path, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	var documents []document
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for {
		place := fmt.Sprintf("%s, document %d", path, len(documents)+1)
		var raw runtime.RawExtension
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		if len(raw.Raw) == 0 {
			continue
		}
		var header struct{ Kind string }
		if json.Unmarshal(raw.Raw, &header) != nil {
			return nil, fmt.Errorf("%s is not a Kubernetes object", place)
		}
		documents = append(documents, document{place: place, kind: header.Kind, json: raw.Raw})
	}
}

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

// manifestsIn gives a file itself, or those directly in a folder.
func manifestsIn(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, entry := range entries {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if isManifest && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

// crdsIn passes over other objects, so that it can read a release's whole manifest.
func crdsIn(file string) ([]crd, error) {
	documents, err := readDocuments(file)
	if err != nil {
		return nil, err
	}
	var crds []crd
	for _, d := range documents {
		if d.kind != "CustomResourceDefinition" {
			continue
		}
		read := crd{document: d.json}
		if json.Unmarshal(d.json, &read) != nil || !isLabel(read.Spec.Names.Plural) {
			return nil, fmt.Errorf("%s is not a whole CustomResourceDefinition: it needs spec.group, spec.scope and spec.names", d.place)
		}
		crds = append(crds, read)
	}
	return crds, nil
}
