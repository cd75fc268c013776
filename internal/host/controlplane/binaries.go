package controlplane

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const platform = runtime.GOOS + "-" + runtime.GOARCH

var programs = []string{"etcd", "kube-apiserver"}

// Binaries returns a folder that holds etcd and kube-apiserver: the one in
// KUBEBUILDER_ASSETS, or else one in the user's cache, which the first call fills.
func Binaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if err := checkBinaries(dir); err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS: %w: correct it, or unset it to have lull get them", err)
		}
		return filepath.Abs(dir)
	}
	home, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return cache{dir: filepath.Join(home, "lull"), archive: envtestArchive(), build: build}.binaries(ctx, progress)
}

// cache downloads the programs once, or builds them if that fails.
type cache struct {
	dir     string
	archive archive
	build   func(ctx context.Context, dir string, progress io.Writer) error
}

func (c cache) downloaded() string { return filepath.Join(c.dir, envtestName) }
func (c cache) built() string      { return filepath.Join(c.dir, builtName()) }

func (c cache) find() (dir string, found bool) {
	for _, dir := range []string{c.downloaded(), c.built()} {
		if checkBinaries(dir) == nil {
			return dir, true
		}
	}
	return "", false
}

func (c cache) binaries(ctx context.Context, progress io.Writer) (string, error) {
	if dir, found := c.find(); found {
		return dir, nil
	}
	if err := os.MkdirAll(c.dir, 0o750); err != nil {
		return "", err
	}
	// Test packages start together, and one of them is enough to fill the cache.
	lock := flock.New(c.built() + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Second); err != nil {
		return "", err
	}
	defer lock.Close()
	if dir, found := c.find(); found {
		return dir, nil
	}
	err := c.archive.download(ctx, c.downloaded(), progress)
	if err == nil || ctx.Err() != nil {
		return c.downloaded(), err
	}
	fmt.Fprintf(progress, "Could not download them: %v.\n", err)
	return c.built(), c.build(ctx, c.built(), progress)
}

func checkBinaries(dir string) error {
	for _, program := range programs {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

// moveInto puts a finished folder in the place of dir, so that no one finds dir half full.
func moveInto(dir, finished string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(finished, dir)
}
