package image

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	maxDocumentBytes = 8 << 20
	// maxDepth allows for an archive's index, an image's index and its manifest, with room to spare.
	maxDepth = 5
)

// store is a repository or an OCI layout.
type store interface {
	manifest(context.Context, v1.Hash) ([]byte, error)
	blob(context.Context, v1.Hash) (io.ReadCloser, error)
}

// document is an index or a manifest. Their media types are optional, so their fields tell them apart.
type document struct {
	Manifests []v1.Descriptor `json:"manifests"`
	Config    *v1.Descriptor  `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
}

// otherPlatforms are those that an image has, when this machine's is not among them.
type otherPlatforms []string

func (p otherPlatforms) Error() string {
	return fmt.Sprintf("it is for %q, and this machine is linux/%s: use an image that was built for this one",
		strings.Join(p, ", "), runtime.GOARCH)
}

func runsHere(platform v1.Platform) bool {
	return platform.OS == "linux" && platform.Architecture == runtime.GOARCH
}

// choose follows an index or a manifest to the image for this machine.
func choose(ctx context.Context, from store, data []byte, depth int) (*contents, error) {
	var doc document
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("its manifest is damaged: %w", err)
	}
	if doc.Config != nil {
		return fromManifest(ctx, from, doc)
	}
	if depth == maxDepth {
		return nil, errors.New("its indexes are nested too deeply")
	}
	// The lowest variant asks least of the processor.
	slices.SortStableFunc(doc.Manifests, func(a, b v1.Descriptor) int { return cmp.Compare(variant(a), variant(b)) })
	var others otherPlatforms
	var absent error
	for _, entry := range doc.Manifests {
		if entry.Platform != nil && entry.Platform.OS == "unknown" {
			continue // An attestation.
		}
		if entry.Platform != nil && !runsHere(*entry.Platform) {
			if layout, isArchive := from.(*archive); !isArchive || layout.has(blobPath(entry.Digest)) {
				others = append(others, entry.Platform.String())
			}
			continue
		}
		data, err := from.manifest(ctx, entry.Digest)
		// docker save writes the whole index, but only the platforms that were pulled.
		if errors.Is(err, fs.ErrNotExist) {
			absent = err
			continue
		}
		if err != nil {
			return nil, err
		}
		found, err := choose(ctx, from, data, depth+1)
		more, isOther := errors.AsType[otherPlatforms](err)
		if !isOther {
			return found, err
		}
		others = append(others, more...)
	}
	if len(others) > 0 {
		slices.Sort(others)
		return nil, slices.Compact(others)
	}
	return nil, cmp.Or(absent, errors.New("its manifest lists no image"))
}

func variant(entry v1.Descriptor) string {
	if entry.Platform == nil {
		return ""
	}
	return entry.Platform.Variant
}

func fromManifest(ctx context.Context, from store, doc document) (*contents, error) {
	if !doc.Config.MediaType.IsConfig() {
		return nil, fmt.Errorf("it is not a container image, but %q", doc.Config.MediaType)
	}
	config, err := readDocument(from.blob(ctx, doc.Config.Digest))
	if err != nil {
		return nil, err
	}
	var layers []layer
	for _, entry := range doc.Layers {
		layers = append(layers, layer{entry.Size, func(ctx context.Context) (io.ReadCloser, error) { return from.blob(ctx, entry.Digest) }})
	}
	return newContents(config, layers)
}

func newContents(rawConfig []byte, layers []layer) (*contents, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(rawConfig))
	if err != nil {
		return nil, fmt.Errorf("its configuration is damaged: %w", err)
	}
	platform := config.Platform()
	if platform == nil {
		return nil, errors.New("its configuration names no platform")
	}
	if !runsHere(*platform) {
		return nil, otherPlatforms{platform.String()}
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return nil, fmt.Errorf("it is damaged: it has %d layers, and its configuration lists %d", len(layers), len(config.RootFS.DiffIDs))
	}
	id, _, err := v1.SHA256(bytes.NewReader(rawConfig))
	return &contents{id, config, layers}, err
}

// readDocument reads and closes what was just opened.
func readDocument(opened io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, maxDocumentBytes+1))
	if len(data) > maxDocumentBytes {
		return nil, fmt.Errorf("its manifest or configuration is over %d MiB", maxDocumentBytes>>20)
	}
	return data, err
}
