package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	ociIndex       = "index.json"
	dockerManifest = "manifest.json"
)

var errNotArchive = errors.New("it is not an image archive or an OCI layout: write one with `docker save` or `podman save`")

// archive is what docker save writes, or an OCI layout, as a folder or a tar file.
type archive struct {
	folder string

	file    *os.File
	members map[string]member
}

// member is where a file is in the tar file, or else the name of another.
type member struct {
	offset, size int64
	link         string
}

func openArchive(ctx context.Context, name string) (*archive, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return &archive{folder: name}, file.Close()
	}
	if !isPlainTar(file) {
		packed := file
		defer packed.Close()
		if file, err = spool(ctx, packed); err != nil {
			return nil, err
		}
	}
	members, err := listMembers(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	return &archive{file: file, members: members}, nil
}

func (a *archive) close() {
	if a.file != nil {
		a.file.Close()
	}
}

// isPlainTar is false for a pipe, since it cannot be read at an offset.
func isPlainTar(file io.ReaderAt) bool {
	_, err := tar.NewReader(io.NewSectionReader(file, 0, maxDocumentBytes)).Next()
	return err == nil
}

// spool copies a compressed or piped archive to a file that has no name, and so goes however the process ends.
func spool(ctx context.Context, packed io.Reader) (*os.File, error) {
	plain, err := decompress(interruptible{ctx, packed})
	if err != nil {
		return nil, errNotArchive
	}
	defer plain.Close()
	var start bytes.Buffer
	if _, err := tar.NewReader(io.TeeReader(plain, &start)).Next(); err != nil {
		return nil, cmp.Or(ctx.Err(), errNotArchive)
	}
	cache, err := cacheFolder()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(cache, "archive")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = io.Copy(file, &limited{io.MultiReader(&start, plain), maxBytes})
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, explainShort(err)
	}
	return file, nil
}

func listMembers(file *os.File) (map[string]member, error) {
	members := map[string]member{}
	reader := tar.NewReader(file)
	for range maxFiles {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return members, nil
		}
		if err != nil {
			return nil, explainShort(err)
		}
		name := path.Join("/", header.Name)
		switch header.Typeflag {
		case tar.TypeSymlink:
			members[name] = member{link: path.Join(path.Dir(name), header.Linkname)}
		case tar.TypeLink:
			members[name] = member{link: path.Join("/", header.Linkname)}
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			members[name] = member{offset: offset, size: header.Size}
		}
	}
	return nil, errTooManyFiles
}

func explainShort(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, tar.ErrHeader) {
		return fmt.Errorf("it is damaged or cut short: %w", err)
	}
	return err
}

func (a *archive) locate(name string) (member, bool) {
	found, ok := a.members[path.Join("/", name)]
	for hops := 0; ok && found.link != "" && hops < maxLinks; hops++ {
		found, ok = a.members[found.link]
	}
	return found, ok && found.link == ""
}

func (a *archive) size(name string) (int64, bool) {
	if a.file != nil {
		found, ok := a.locate(name)
		return found.size, ok
	}
	info, err := os.Stat(filepath.Join(a.folder, path.Join("/", name)))
	if err != nil || !info.Mode().IsRegular() {
		return 0, false
	}
	return info.Size(), true
}

func (a *archive) has(name string) bool {
	_, ok := a.size(name)
	return ok
}

func (a *archive) open(name string) (io.ReadCloser, error) {
	if !a.has(name) {
		return nil, fmt.Errorf("it is incomplete: %q: %w", name, fs.ErrNotExist)
	}
	if a.file == nil {
		return os.Open(filepath.Join(a.folder, path.Join("/", name)))
	}
	found, _ := a.locate(name)
	return io.NopCloser(io.NewSectionReader(a.file, found.offset, found.size)), nil
}

func blobPath(digest v1.Hash) string { return path.Join("blobs", digest.Algorithm, digest.Hex) }

func (a *archive) blob(_ context.Context, digest v1.Hash) (io.ReadCloser, error) {
	return a.open(blobPath(digest))
}

func (a *archive) manifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	return readDocument(a.blob(ctx, digest))
}

func (a *archive) contents(ctx context.Context) (*contents, error) {
	switch {
	case a.has(ociIndex):
		return a.ociContents(ctx)
	case a.has(dockerManifest):
		return a.dockerContents()
	}
	return nil, errNotArchive
}

func (a *archive) ociContents(ctx context.Context) (*contents, error) {
	data, err := readDocument(a.open(ociIndex))
	if err != nil {
		return nil, err
	}
	var index document
	if json.Unmarshal(data, &index) != nil {
		return nil, errNotArchive
	}
	// One image may have several tags, and one tag several platforms.
	tags := map[v1.Hash]string{}
	for _, entry := range index.Manifests {
		tag := cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])
		if tag != "" && (entry.Platform == nil || runsHere(*entry.Platform)) {
			tags[entry.Digest] = tag
		}
	}
	if names := slices.Compact(slices.Sorted(maps.Values(tags))); len(names) > 1 {
		return nil, severalImages(names)
	}
	return choose(ctx, a, data, 0)
}

func (a *archive) dockerContents() (*contents, error) {
	data, err := readDocument(a.open(dockerManifest))
	if err != nil {
		return nil, err
	}
	var images []struct {
		Config           string
		RepoTags, Layers []string
	}
	if json.Unmarshal(data, &images) != nil || len(images) == 0 {
		return nil, errNotArchive
	}
	var found []*contents
	var names []string
	var others otherPlatforms
	for _, image := range images {
		config, err := readDocument(a.open(image.Config))
		if err != nil {
			return nil, err
		}
		var layers []layer
		for _, name := range image.Layers {
			size, _ := a.size(name)
			layers = append(layers, layer{size, func(context.Context) (io.ReadCloser, error) { return a.open(name) }})
		}
		one, err := newContents(config, layers)
		if more, isOther := errors.AsType[otherPlatforms](err); isOther {
			others = append(others, more...)
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, one)
		names = append(names, cmp.Or(strings.Join(image.RepoTags, " = "), one.id.String()))
	}
	switch len(found) {
	case 0:
		return nil, others
	case 1:
		return found[0], nil
	}
	return nil, severalImages(names)
}

func severalImages(names []string) error {
	return fmt.Errorf("it holds several images, %q: save the operator's alone", names)
}
