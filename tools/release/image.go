package main

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	programFolder    = "usr/local/bin"
	licencesPath     = "usr/share/licenses"
	certificatesPath = "etc/ssl/certs/ca-certificates.crt"
)

// identity is what an image says of its program.
type identity struct{ name, version string }

func (i identity) labels() map[string]string {
	labels := map[string]string{"org.opencontainers.image.title": i.name, "org.opencontainers.image.version": i.version}
	// The terms of anyone else's program are not known here.
	if i.name == defaultName {
		labels["org.opencontainers.image.licenses"] = "Apache-2.0"
	}
	return labels
}

// publishImage pushes the image, or else writes it to a file, and returns its
// name by digest.
func publishImage(ctx context.Context, binaries []binary, id identity, tagText, path string) (string, error) {
	// With no default registry, a bare name cannot end up on a public one.
	tag, err := name.NewTag(tagText, name.WithDefaultRegistry(""))
	if err != nil || tag.RegistryStr() == "" {
		return "", fmt.Errorf("%q is not an image to build: give a registry, a repository and a tag, as in registry.example.com/%s:v1",
			tagText, id.name)
	}
	index, err := indexOf(binaries, id)
	if err != nil {
		return "", err
	}
	if path != "" {
		err = writeLayout(path, tag, index)
	} else {
		err = remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	if err != nil {
		return "", fmt.Errorf("write %s: %w", tag, err)
	}
	digest, err := index.Digest()
	return tag.Digest(digest.String()).String(), err
}

func indexOf(binaries []binary, id identity) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, program := range binaries {
		if program.os != "linux" {
			return nil, fmt.Errorf("%s is for %s: an image holds Linux programs only", program.path, program.os)
		}
		image, err := imageOf(program, id)
		if err != nil {
			return nil, err
		}
		platform := &v1.Platform{OS: program.os, Architecture: program.arch, Variant: program.variant}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

func imageOf(program binary, id identity) (v1.Image, error) {
	programPath := programFolder + "/" + id.name
	files := tree{certificatesPath: {content: certificates()}}
	files.addLicences(licencesPath, program)
	if err := files.addProgram(programPath, program); err != nil {
		return nil, err
	}
	var content bytes.Buffer
	if err := files.writeTar(&content); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	blank := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(blank, &v1.ConfigFile{
		OS: program.os, Architecture: program.arch, Variant: program.variant,
		Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + programPath}, Cmd: []string{"serve"},
			// The kubelet can verify runAsNonRoot only for a number.
			User: "65532:65532",
			// Without PORT, lull would listen on the container's loopback alone.
			Env:    []string{"PATH=/usr/local/bin", "PORT=8080"},
			Labels: id.labels(),
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// certificates are Mozilla's roots, less those that it trusts only with a
// constraint, which a PEM file cannot hold.
func certificates() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// writeLayout writes an OCI archive, the one format for a file that holds
// several platforms.
func writeLayout(path string, tag name.Tag, index v1.ImageIndex) error {
	dir, err := os.MkdirTemp("", "lull-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	named := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: v1.Descriptor{Annotations: map[string]string{
		"io.containerd.image.name":          tag.Name(),
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}}})
	if _, err := layout.Write(dir, named); err != nil {
		return err
	}
	files := tree{}
	if err := files.add("", os.DirFS(dir), "."); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(files.writeTar(out), out.Close())
}
