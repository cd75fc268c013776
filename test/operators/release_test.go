package operators

import (
	"archive/tar"
	"bytes"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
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

const releaseImage = "example.invalid/manager:v1"

const releaseManifests = `
apiVersion: v1
kind: ConfigMap
metadata: {name: manager-config}
data: {config.yaml: %q}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager}
spec:
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec:
      containers:
        - name: manager
          image: %s
          args: [--config=/etc/manager/config.yaml]
          volumeMounts: [{name: config, mountPath: /etc/manager}]
      volumes: [{name: config, configMap: {name: manager-config}}]
`

// release is a file of manifests: its CRDs, and a Deployment that mounts its configuration.
func (u *upstream) release(t *testing.T) (path string) {
	documents := []string{fmt.Sprintf(releaseManifests, u.config(), releaseImage)}
	for _, crd := range u.crdFiles(t) {
		documents = append(documents, string(readFile(t, crd)))
	}
	return writeFile(t, "release.yaml", strings.Join(documents, "---\n"))
}

// imageArchive is what docker save would write for an image that holds only a program, and runs it as no root.
func imageArchive(t *testing.T, binary string) (path string) {
	var files bytes.Buffer
	program, layer := readFile(t, binary), tar.NewWriter(&files)
	require.NoError(t, layer.WriteHeader(&tar.Header{Name: "manager", Mode: 0o755, Size: int64(len(program))}))
	_, err := layer.Write(program)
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
	require.NoError(t, tarball.WriteToFile(path, name.MustParseReference(releaseImage), image))
	return path
}
