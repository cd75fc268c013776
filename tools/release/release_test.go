package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"
)

// program builds a tiny program that prints "hello".
func program(t *testing.T, goos, goarch string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(`package main; func main() { print("hello") }`), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-o", "program", "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch, "GOARM=7")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	return filepath.Join(dir, "program")
}

func release(t *testing.T, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), args, &out))
	return strings.TrimSpace(out.String())
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", dir).CombinedOutput()
	require.NoError(t, err, string(output))
	return dir
}

func filesOf(t *testing.T, image v1.Image) tree {
	t.Helper()
	content := mutate.Extract(image)
	defer content.Close()
	files := tree{}
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		if header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			require.NoError(t, err)
			files[header.Name] = file{content: data, executable: header.Mode&0o005 == 0o005}
		}
	}
}

func TestPushedImageRunsAsNonRootOnEachPlatform(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	programs := map[string]string{"linux/amd64": program(t, "linux", "amd64"), "linux/arm/v7": program(t, "linux", "arm")}

	tag := server.Listener.Addr().String() + "/lull:v1"
	pushed, err := name.NewDigest(release(t, "image", "-tag", tag, "-version", "v1", programs["linux/amd64"], programs["linux/arm/v7"]))
	require.NoError(t, err)
	tagged, err := remote.Head(pushed.Tag("v1"))
	require.NoError(t, err)
	require.Equal(t, pushed.DigestStr(), tagged.Digest.String())

	for platformText, path := range programs {
		platform, err := v1.ParsePlatform(platformText)
		require.NoError(t, err)
		image, err := remote.Image(pushed, remote.WithPlatform(*platform))
		require.NoError(t, err)
		require.NoError(t, validate.Image(image))
		config, err := image.ConfigFile()
		require.NoError(t, err)
		require.Equal(t, platformText, config.Platform().String())
		require.Equal(t, "65532:65532", config.Config.User)
		require.Equal(t, []string{"serve"}, config.Config.Cmd)

		files := filesOf(t, image)
		maps.DeleteFunc(files, func(name string, _ file) bool { return strings.HasPrefix(name, "usr/share/licenses/go/") })
		require.Len(t, files, 2)
		entrypoint := files[strings.TrimPrefix(config.Config.Entrypoint[0], "/")]
		require.True(t, entrypoint.executable && bytes.Equal(read(t, path), entrypoint.content), "the entrypoint is the program, and anyone can run it")
		require.True(t, x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"].content))
	}
}

func TestTarballIsANamedOCILayoutAndRepeatable(t *testing.T) {
	path, dir := program(t, "linux", "amd64"), t.TempDir()
	first, second := filepath.Join(dir, "first.tar"), filepath.Join(dir, "second.tar")
	printed := release(t, "image", "-tag", "ko.local/lull", "-tarball", first, path)
	release(t, "image", "-tag", "ko.local/lull", "-tarball", second, path)
	require.Equal(t, sha256.Sum256(read(t, first)), sha256.Sum256(read(t, second)))

	index, err := layout.ImageIndexFromPath(unpack(t, first))
	require.NoError(t, err)
	require.NoError(t, validate.Index(index))
	manifest, err := index.IndexManifest()
	require.NoError(t, err)
	require.Equal(t, "ko.local/lull:latest", manifest.Manifests[0].Annotations["io.containerd.image.name"])
	require.Equal(t, "ko.local/lull@"+manifest.Manifests[0].Digest.String(), printed)
}

func TestArchiveUnpacksToAProgramThatRuns(t *testing.T) {
	path := program(t, runtime.GOOS, runtime.GOARCH)
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("docs", 0o700))
	require.NoError(t, os.WriteFile("docs/page.md", []byte("text"), 0o600))

	checksums := read(t, release(t, "archives", "-version", "v1", "-dir", "dist", "-include", "docs", path))
	folder := fmt.Sprintf("lull_v1_%s_%s", runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join("dist", folder+".tar.gz")
	require.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(read(t, archive)), folder), string(checksums))
	require.Equal(t, checksums, read(t, release(t, "archives", "-version", "v1", "-dir", "again", "-include", "docs", path)))

	unpacked := filepath.Join(unpack(t, archive), folder)
	require.Equal(t, "text", string(read(t, filepath.Join(unpacked, "docs", "page.md"))))
	output, err := exec.CommandContext(t.Context(), filepath.Join(unpacked, "lull")).CombinedOutput()
	require.NoError(t, err)
	require.Equal(t, "hello", string(output))
}

func TestLicencesTravelWithTheProgram(t *testing.T) {
	dir := t.TempDir()
	self := filepath.Join(dir, "release")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", self, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	const licence = "licenses/github.com/google/go-containerregistry/LICENSE"

	release(t, "archives", "-version", "v1", "-dir", dir, self)
	folder := "lull_v1_linux_" + runtime.GOARCH
	require.Contains(t, string(read(t, filepath.Join(unpack(t, filepath.Join(dir, folder+".tar.gz")), folder, licence))), "Apache License")

	binaries, err := readBinaries(t.Context(), []string{self})
	require.NoError(t, err)
	image, err := imageOf(binaries[0], identity{defaultName, "v1"})
	require.NoError(t, err)
	require.Contains(t, string(filesOf(t, image)["usr/share/"+licence].content), "Apache License")
}

func TestBadInputNamesItsCause(t *testing.T) {
	linux, darwin := program(t, "linux", "amd64"), program(t, "darwin", "arm64")
	t.Chdir(t.TempDir())
	for cause, args := range map[string][]string{
		"usage":                 {"images", linux},
		"no binary":             {"image", "-tag", "ko.local/lull", "-tarball", "image.tar"},
		"give a registry":       {"image", "-tag", "lull:v1", "-tarball", "image.tar", linux},
		"not an image to build": {"image", "-tag", "ko.local/Not A Name", "-tarball", "image.tar", linux},
		"Linux programs only":   {"image", "-tag", "ko.local/lull", "-tarball", "image.tar", darwin},
		"part of a file's name": {"archives", "-version", "../v1", linux},
		"missing.md":            {"archives", "-include", "missing.md", linux},
	} {
		require.ErrorContains(t, run(t.Context(), args, io.Discard), cause)
	}
	left, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Empty(t, left)
}
