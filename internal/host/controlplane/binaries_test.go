package controlplane

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// packed is laid out as envtest's archives are. Each file is a script that prints its own name.
func packed(t *testing.T, names ...string) []byte {
	t.Helper()
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	files := tar.NewWriter(zipped)
	for _, name := range names {
		script := "#!/bin/sh\necho " + name
		require.NoError(t, files.WriteHeader(&tar.Header{Name: "controller-tools/envtest/" + name, Mode: 0o755, Size: int64(len(script))}))
		_, err := io.WriteString(files, script)
		require.NoError(t, err)
	}
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())
	return data.Bytes()
}

func serving(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data)
	}
}

// cacheOf pins the checksum of pinned, and builds empty programs.
func cacheOf(t *testing.T, pinned []byte, handler http.HandlerFunc) cache {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return cache{
		dir:     t.TempDir(),
		archive: archive{url: server.URL, sha512: fmt.Sprintf("%x", sha512.Sum512(pinned)), patience: time.Minute},
		build: func(_ context.Context, dir string, _ io.Writer) error {
			require.NoError(t, os.Mkdir(dir, 0o750))
			for _, program := range programs {
				require.NoError(t, os.WriteFile(filepath.Join(dir, program), nil, 0o600))
			}
			return nil
		},
	}
}

func TestTheProgramsAreDownloadedOnce(t *testing.T) {
	data := packed(t, "kubectl", "etcd", "kube-apiserver", "../../../elsewhere")
	var requests atomic.Int32
	c := cacheOf(t, data, func(w http.ResponseWriter, r *http.Request) {
		// GitHub redirects a release's files to another host.
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/asset", http.StatusFound)
			return
		}
		requests.Add(1)
		serving(data)(w, r)
	})
	var progress strings.Builder
	for range 2 {
		dir, err := c.binaries(t.Context(), &progress)
		require.NoError(t, err)
		require.Equal(t, c.downloaded(), dir)
	}
	require.EqualValues(t, 1, requests.Load())
	require.Contains(t, progress.String(), "["+strings.Repeat("=", barWidth)+"]")
	entries, err := os.ReadDir(c.downloaded())
	require.NoError(t, err)
	require.Len(t, entries, len(programs))
	for _, program := range programs {
		output, err := exec.CommandContext(t.Context(), filepath.Join(c.downloaded(), program)).Output()
		require.NoError(t, err)
		require.Equal(t, program+"\n", string(output))
	}
}

func TestAFailedDownloadSaysWhyAndBuilds(t *testing.T) {
	whole, partial := packed(t, programs...), packed(t, "etcd")
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	half := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(whole)))
		_, _ = w.Write(whole[:len(whole)/2])
		_ = http.NewResponseController(w).Flush()
	}
	for name, test := range map[string]struct {
		pinned  []byte
		handler http.HandlerFunc
		edit    func(*archive)
		cause   string
	}{
		"another archive":     {pinned: whole, handler: serving(packed(t, "kube-apiserver", "etcd")), cause: "does not match its pinned checksum"},
		"a missing program":   {pinned: partial, handler: serving(partial), cause: "kube-apiserver: no such file"},
		"no such release":     {pinned: whole, handler: http.NotFound, cause: "answered 404"},
		"a cut connection":    {pinned: whole, handler: half, cause: "unexpected EOF"},
		"an unknown platform": {handler: silent, edit: func(a *archive) { a.sha512 = "" }, cause: "no download for"},
		"no answer":           {pinned: whole, handler: silent, edit: func(a *archive) { a.patience = time.Millisecond }, cause: "nothing arrived"},
		"a stall": {
			pinned: whole, handler: func(w http.ResponseWriter, r *http.Request) { half(w, r); silent(w, r) },
			edit: func(a *archive) { a.patience = 100 * time.Millisecond }, cause: "nothing arrived",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := cacheOf(t, test.pinned, test.handler)
			if test.edit != nil {
				test.edit(&c.archive)
			}
			var progress strings.Builder
			dir, err := c.binaries(t.Context(), &progress)
			require.NoError(t, err)
			require.Equal(t, c.built(), dir)
			require.Contains(t, progress.String(), test.cause)
			left, err := filepath.Glob(c.downloaded() + "*")
			require.NoError(t, err)
			require.Empty(t, left)

			progress.Reset()
			_, err = c.binaries(t.Context(), &progress)
			require.NoError(t, err)
			require.Empty(t, progress.String(), "what was built is used from then on")
		})
	}
}

func TestAnInterruptedDownloadBuildsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := cacheOf(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := c.binaries(ctx, io.Discard)
	require.ErrorIs(t, err, context.Canceled)
	require.NoDirExists(t, c.built())
}
