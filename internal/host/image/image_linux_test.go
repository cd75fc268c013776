package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// newHome gives the test an empty cache, and no logins.
func newHome(t *testing.T) string {
	home := t.TempDir()
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG"} {
		t.Setenv(variable, home)
	}
	t.Setenv("REGISTRY_AUTH_FILE", "")
	t.Setenv("DOCKER_AUTH_CONFIG", "")
	return home
}

// tarOf takes "folder/", "file=content", "link->target", "hardlink=>target" and "device!".
// Folders are read-only, and files have no permissions at all.
func tarOf(t *testing.T, entries ...string) []byte {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, entry := range entries {
		header, content := &tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o555}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}
		} else if name, text, ok := strings.Cut(entry, "="); ok {
			header, content = &tar.Header{Name: name, Size: int64(len(text))}, text
		} else if name, ok := strings.CutSuffix(entry, "!"); ok {
			header = &tar.Header{Name: name, Typeflag: tar.TypeChar}
		}
		if strings.HasPrefix(content, "#!") {
			header.Mode = 0o6711
		}
		require.NoError(t, writer.WriteHeader(header))
		_, err := io.WriteString(writer, content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return out.Bytes()
}

// imageOf compresses its layers with gzip and zstd in turn.
func imageOf(t *testing.T, architecture string, layers ...[]byte) v1.Image {
	built, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: v1.Config{
		Entrypoint: []string{"/manager"}, Cmd: []string{"--help"}, Env: []string{"A=b"}, WorkingDir: "/app",
	}})
	require.NoError(t, err)
	for i, data := range layers {
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		layer, err := tarball.LayerFromOpener(open, tarball.WithCompression([]compression.Compression{compression.GZip, compression.ZStd}[i%2]))
		require.NoError(t, err)
		built, err = mutate.AppendLayers(built, layer)
		require.NoError(t, err)
	}
	return built
}

func indexOf(t *testing.T, architectures ...string) v1.ImageIndex {
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: imageOf(t, "unknown"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}},
	})
	for _, architecture := range architectures {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        imageOf(t, architecture, tarOf(t, "manager="+architecture)),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return index
}

func save(t *testing.T, images ...v1.Image) string {
	file := filepath.Join(t.TempDir(), "image.tar")
	tagged := map[name.Tag]v1.Image{}
	for i, image := range images {
		tag, err := name.NewTag("example.test/operator:" + string(rune('a'+i)))
		require.NoError(t, err)
		tagged[tag] = image
	}
	require.NoError(t, tarball.MultiWriteToFile(file, tagged))
	return file
}

func saveLayout(t *testing.T, index v1.ImageIndex) string {
	folder := t.TempDir()
	_, err := layout.Write(folder, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index}))
	require.NoError(t, err)
	return folder
}

func write(t *testing.T, data []byte) string {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, data, 0o600))
	return file
}

func read(t *testing.T, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

// listing is in the form that tarOf takes.
func listing(t *testing.T, root string) (entries []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir():
			entries = append(entries, name+"/")
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(filepath.Join(root, name))
			entries = append(entries, name+"->"+target)
		default:
			entries = append(entries, name+"="+string(read(t, root, name)))
		}
		return err
	}))
	return entries
}

func TestLayers(t *testing.T) {
	outside := t.TempDir()
	for title, c := range map[string]struct {
		layers [][]string
		want   []string
	}{
		"whiteouts": {
			[][]string{{"a=1", "d/", "d/b=1", "kept=1"}, {".wh.a=", ".wh.d=", "none/.wh.x=", "kept/.wh.x="}},
			[]string{"kept=1"},
		},
		"a whiteout spares its own layer": {
			[][]string{{"d/old=1", "d/sub/old=1", "f=1"}, {"d/sub/new=2", "d/.wh..wh..opq=", "d/late=2", "f=2", ".wh.f="}},
			[]string{"d/", "d/late=2", "d/sub/", "d/sub/new=2", "f=2"},
		},
		"one type replaces another": {
			[][]string{{"a/", "a/x=1", "b=1", "c->b", "e/", "d->e"}, {"a=2", "b/", "c=2", "d/", "d/x=2"}},
			[]string{"a=2", "b/", "c=2", "d/", "d/x=2", "e/"},
		},
		"a folder is replaced and made again in one layer": {
			[][]string{{"a/b/c=1", "a=2", "a/", "a/b/d=3"}},
			[]string{"a/", "a/b/", "a/b/d=3"},
		},
		"links are followed within the image": {
			[][]string{{"./", "run/", "var/run->/run", "up->../../.."}, {"var/run/a=1", "up/b=1", "../../c=1", "/d=1"}},
			[]string{"b=1", "c=1", "d=1", "run/", "run/a=1", "up->../../..", "var/", "var/run->/run"},
		},
		"a hard link keeps its content": {
			[][]string{{"usr/a=1", "bin->/usr", "b=>/bin/a"}, {"c=>b", "usr/a=2"}},
			[]string{"b=1", "bin->/usr", "c=1", "usr/", "usr/a=2"},
		},
		"devices": {[][]string{{"dev/null!", "dev/zero=>dev/null"}}, []string{"dev/"}},
		"a link to this machine's files": {
			[][]string{{"out->" + outside, "out/new=1"}, {"out/.wh.mine=", "out/.wh..wh..opq=", ".wh.out=", ".wh." + strings.Split(outside, "/")[1] + "="}},
			nil,
		},
	} {
		t.Run(title, func(t *testing.T) {
			newHome(t)
			require.NoError(t, os.WriteFile(filepath.Join(outside, "mine"), []byte("1"), 0o600))
			var layers [][]byte
			for _, entries := range c.layers {
				layers = append(layers, tarOf(t, entries...))
			}
			got, err := Unpack(t.Context(), save(t, imageOf(t, runtime.GOARCH, layers...)), nil)
			require.NoError(t, err)
			if c.want != nil {
				assert.Equal(t, c.want, listing(t, got.Root))
			} else {
				assert.NotContains(t, strings.Join(listing(t, got.Root), " "), "=")
			}
			assert.Equal(t, []string{"mine=1"}, listing(t, outside))
		})
	}
}

func TestEverythingIsTheOwnersAndNothingIsSetuid(t *testing.T) {
	newHome(t)
	got, err := Unpack(t.Context(), save(t, imageOf(t, runtime.GOARCH, tarOf(t, "d/", "d/plain=1", "d/program=#!"))), nil)
	require.NoError(t, err)
	for name, want := range map[string]fs.FileMode{"d": fs.ModeDir | 0o700, "d/plain": 0o600, "d/program": 0o700} {
		info, err := os.Stat(filepath.Join(got.Root, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode()&^0o055, name)
	}
}

func TestFormsOfArchive(t *testing.T) {
	index := indexOf(t, "s390x", runtime.GOARCH)
	docker := save(t, imageOf(t, runtime.GOARCH, tarOf(t, "manager="+runtime.GOARCH)))
	var oci, zipped bytes.Buffer
	writer := tar.NewWriter(&oci)
	require.NoError(t, writer.AddFS(os.DirFS(saveLayout(t, index))))
	require.NoError(t, writer.Close())
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(read(t, docker))
	require.NoError(t, err)
	require.NoError(t, zipper.Close())
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	go func() { _ = os.WriteFile(pipe, oci.Bytes(), 0o600) }()

	for form, path := range map[string]string{
		"docker save": docker, "compressed": write(t, zipped.Bytes()),
		"layout": saveLayout(t, index), "OCI archive": write(t, oci.Bytes()), "pipe": pipe,
	} {
		t.Run(form, func(t *testing.T) {
			newHome(t)
			got, err := Unpack(t.Context(), path, nil)
			require.NoError(t, err)
			assert.Equal(t, []string{"manager=" + runtime.GOARCH}, listing(t, got.Root))
			assert.Equal(t, &Image{
				Root: got.Root, ID: "sha256:" + filepath.Base(got.Root),
				Entrypoint: []string{"/manager"}, Cmd: []string{"--help"}, Env: []string{"A=b"}, WorkingDir: "/app",
			}, got)
		})
	}
}

func TestBadArchives(t *testing.T) {
	here := func(entries ...string) v1.Image { return imageOf(t, runtime.GOARCH, tarOf(t, entries...)) }
	whole := read(t, save(t, here("a=1")))
	config, err := here("a=1").RawConfigFile()
	require.NoError(t, err)
	withLayer := func(layer []byte) string {
		return write(t, tarOf(t, `manifest.json=[{"Config":"c","Layers":["l"]}]`, "c="+string(config), "l->real", "real="+string(layer)))
	}
	var huge bytes.Buffer
	require.NoError(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "huge", Size: maxBytes + 1, Format: tar.FormatGNU}))
	both := `, and this machine is linux/` + runtime.GOARCH

	for _, c := range []struct{ path, want string }{
		{"./missing", "no such file"},
		{"operator.tar", "no such file"},
		{"", "neither a file nor a reference"},
		{write(t, nil), "not an image archive"},
		{write(t, []byte("kind: Deployment")), "not an image archive"},
		{write(t, tarOf(t, "bin/sh=1")), "not an image archive"},
		{t.TempDir(), "not an image archive"},
		{write(t, whole[:600]), "cut short"},
		{withLayer(tarOf(t, "a=2")), "does not match its digest"},
		{withLayer(huge.Bytes()), "over the limit of 8 GiB"},
		{save(t, imageOf(t, "s390x")), `it is for "linux/s390x"` + both},
		{saveLayout(t, indexOf(t, "s390x", "ppc64le")), `it is for "linux/ppc64le, linux/s390x"` + both},
		{save(t, here("a=1"), here("a=2")), "several images"},
		{save(t, here("a->b", "b->a", "a/x=1")), "too many levels"},
		{save(t, here("a=>../../etc/passwd")), `"a": no such file`},
		{save(t, here("d/.wh...=")), "names no file"},
	} {
		home := newHome(t)
		_, err := Unpack(t.Context(), c.path, nil)
		require.ErrorContains(t, err, c.want)
		left, err := filepath.Glob(filepath.Join(home, "lull", "*", "*[^k]"))
		require.NoError(t, err)
		assert.Empty(t, left, "only a lock may stay after: %s", c.want)
	}
}

func TestRunsAtOnceShareOneFolderAfterOneWasKilled(t *testing.T) {
	newHome(t)
	image := imageOf(t, runtime.GOARCH, tarOf(t, "a=1"), tarOf(t, "b=2"))
	file := save(t, image)
	id, err := image.ConfigName()
	require.NoError(t, err)
	cache, err := cacheFolder()
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(cache, id.Hex+".partial", "stale"), 0o700))
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	var runs errgroup.Group
	for range 8 {
		runs.Go(func() error {
			got, err := Unpack(t.Context(), file, nil)
			if err == nil {
				assert.Equal(t, filepath.Join(cache, id.Hex), got.Root)
				assert.Equal(t, []string{"a=1", "b=2"}, listing(t, got.Root))
			}
			return err
		})
	}
	require.NoError(t, runs.Wait())
	_, err = Unpack(ended, save(t, imageOf(t, runtime.GOARCH, tarOf(t, "c=3"))), nil)
	require.ErrorIs(t, err, context.Canceled)
}
