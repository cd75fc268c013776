// Package image makes a folder of a container image, from a registry or an
// archive, with no container engine and no root.
package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Image is an unpacked image, and how it asks to be run.
type Image struct {
	// Root is a folder in the user's cache. Other runs share it, so nothing may change it.
	Root string
	// ID is the digest of its configuration, which covers the content of its layers.
	ID         string
	Entrypoint []string
	Cmd        []string
	// Env holds NAME=VALUE.
	Env        []string
	WorkingDir string
}

// Unpack gives the image for this machine's platform. A name that exists on
// disk is an archive or an OCI layout, and any other is pulled. A tag is looked
// up every time, but an image is unpacked once. Lines go to progress, which may
// be nil, only if that takes long.
func Unpack(ctx context.Context, referenceOrArchive string, progress io.Writer) (*Image, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("an image runs only on Linux: run lull there, or build the operator for this machine and name it after --")
	}
	if progress == nil {
		progress = io.Discard
	}
	image, err := unpack(ctx, referenceOrArchive, progress)
	if err != nil {
		return nil, fmt.Errorf("image %q: %w", referenceOrArchive, err)
	}
	return image, nil
}

func unpack(ctx context.Context, name string, progress io.Writer) (*Image, error) {
	var found *contents
	_, err := os.Stat(name)
	switch {
	case err == nil:
		var from *archive
		if from, err = openArchive(ctx, name); err != nil {
			return nil, err
		}
		defer from.close()
		found, err = from.contents(ctx)
	case !looksLikePath(name):
		found, err = pull(ctx, name)
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("there is no such file")
	}
	if err != nil {
		return nil, err
	}
	root, err := cached(ctx, found, newMeter(progress, name, found.size()))
	if err != nil {
		return nil, err
	}
	config := found.config.Config
	return &Image{
		Root: root, ID: found.id.String(),
		Entrypoint: config.Entrypoint, Cmd: config.Cmd, Env: config.Env, WorkingDir: config.WorkingDir,
	}, nil
}

// looksLikePath keeps a mistyped file's name from being sent to a registry.
func looksLikePath(name string) bool {
	for _, suffix := range []string{".tar", ".tar.gz", ".tgz", ".tar.zst", ".oci", "/"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return strings.IndexAny(name, "/.~") == 0
}

// contents is one platform's image, wherever it is kept.
type contents struct {
	id     v1.Hash
	config *v1.ConfigFile
	// layers has one for each of the configuration's DiffIDs.
	layers []layer
}

// layer is a tar file, which may be compressed.
type layer struct {
	size int64
	open func(context.Context) (io.ReadCloser, error)
}

func (c *contents) size() (total int64) {
	for _, layer := range c.layers {
		total += layer.size
	}
	return total
}
