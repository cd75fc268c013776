package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// cacheFolder is private, since an image may be.
func cacheFolder() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "lull", "images-v1")
	return folder, os.MkdirAll(folder, 0o700)
}

// cached gives the image's folder, which is whole if it exists at all.
func cached(ctx context.Context, image *contents, progress *meter) (string, error) {
	cache, err := cacheFolder()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, image.id.Hex)
	lock := flock.New(folder + ".lock")
	defer lock.Close()
	for {
		locked, err := lock.TryLock()
		if _, missing := os.Stat(folder); missing == nil {
			return folder, nil
		}
		if err != nil {
			return "", err
		}
		if locked {
			break
		}
		progress.waiting()
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
	// A run that was killed leaves this behind.
	partial := folder + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := fill(ctx, partial, image, progress); err != nil {
		return "", err
	}
	return folder, os.Rename(partial, folder)
}

func fill(ctx context.Context, folder string, image *contents, progress *meter) error {
	if image.size() > maxBytes {
		return errTooLarge
	}
	if err := os.Mkdir(folder, folderMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	files := &tree{root: root}
	for i, layer := range image.layers {
		packed, err := layer.open(ctx)
		if err == nil {
			err = files.addLayer(progress.count(interruptible{ctx, packed}), image.config.RootFS.DiffIDs[i])
			packed.Close()
		}
		if err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(image.layers), explainShort(err))
		}
	}
	return nil
}
