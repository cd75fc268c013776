package lulltest

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	registryv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
)

// ImageArchive is what docker save would write for an image that holds only a program, and runs it as no root.
func ImageArchive(t testing.TB, binary string) (path string) {
	program, err := os.ReadFile(binary)
	require.NoError(t, err)
	var files bytes.Buffer
	layer := tar.NewWriter(&files)
	require.NoError(t, layer.WriteHeader(&tar.Header{Name: "manager", Mode: 0o755, Size: int64(len(program))}))
	_, err = layer.Write(program)
	require.NoError(t, err)
	require.NoError(t, layer.Close())

	image, err := mutate.ConfigFile(empty.Image, &registryv1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: registryv1.RootFS{Type: "layers"},
		Config: registryv1.Config{Entrypoint: []string{"/manager"}, User: "65532:65532"},
	})
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(files.Bytes(), types.DockerUncompressedLayer))
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, tarball.WriteToFile(path, name.MustParseReference("example.invalid/manager:v1"), image))
	return path
}
