package image

import (
	"archive/tar"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
	// maxLinks is Linux's own limit on the symbolic links in a path.
	maxLinks = 40
	// Every folder is its owner's to change, or later layers could not fill it, nor the user clear the cache.
	folderMode = 0o755
)

// tree is a folder to which layers are added in order. Everything in it belongs
// to the user. Devices, pipes, extended attributes and setuid bits are left out.
type tree struct {
	root  *os.Root
	bytes int64
	files int
	// fresh has the paths that this layer made, and their parents. Its whiteouts spare them.
	fresh map[string]bool
	// skipped has the devices and pipes, so that hard links to them are skipped too.
	skipped map[string]bool
}

// addLayer fails unless the layer's tar file has this digest. The cache's names rest on that.
func (t *tree) addLayer(packed io.Reader, digest v1.Hash) error {
	hash, err := v1.Hasher(digest.Algorithm)
	if err != nil {
		return err
	}
	plain, err := decompress(packed)
	if err != nil {
		return err
	}
	defer plain.Close()
	stream := io.TeeReader(&limited{plain, maxBytes}, hash)
	t.fresh, t.skipped = map[string]bool{}, map[string]bool{}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if t.files++; t.files > maxFiles {
			return errTooManyFiles
		}
		if err := t.add(header, entries); err != nil {
			if failed, ok := errors.AsType[*fs.PathError](err); ok {
				err = failed.Err
			} else if failed, ok := errors.AsType[*os.LinkError](err); ok {
				err = failed.Err
			}
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != digest.Hex {
		return errors.New("it is damaged: its content does not match its digest")
	}
	return nil
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name, err := t.locate(header.Name)
	if err != nil || name == "." {
		return err
	}
	folder, base := path.Dir(name), path.Base(name)
	if hidden, ok := strings.CutPrefix(base, whiteout); ok && base != opaque {
		if hidden == "" || hidden == "." || hidden == ".." {
			return errors.New("this whiteout names no file")
		}
		return t.hide(path.Join(folder, hidden))
	}
	if err := t.root.MkdirAll(folder, folderMode); err != nil {
		return err
	}
	for made := name; !t.fresh[made]; made = path.Dir(made) {
		t.fresh[made] = true
	}
	if base == opaque {
		return t.hide(folder)
	}
	if old, err := t.root.Lstat(name); err == nil {
		if old.IsDir() && header.Typeflag == tar.TypeDir {
			return nil
		}
		if err := t.root.RemoveAll(name); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return t.root.Mkdir(name, folderMode)
	case tar.TypeReg, tar.TypeGNUSparse:
		return t.write(name, header, content)
	case tar.TypeSymlink:
		return t.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		target, err := t.locate(header.Linkname)
		if err != nil {
			return err
		}
		if !t.skipped[target] {
			return t.root.Link(target, name)
		}
	}
	t.skipped[name] = true
	return nil
}

func (t *tree) write(name string, header *tar.Header, content io.Reader) error {
	if header.Size > maxBytes-t.bytes {
		return errTooLarge
	}
	t.bytes += header.Size
	// The program runs as the owner, whichever user the image had in mind.
	mode := fs.FileMode(0o644)
	if header.Mode&0o111 != 0 {
		mode = 0o755
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	// Python and Java compare times to tell whether what they compiled is still good.
	return t.root.Chtimes(name, header.ModTime, header.ModTime)
}

// hide removes what earlier layers put at or under a path.
func (t *tree) hide(name string) error {
	info, err := t.root.Lstat(name)
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return err
	case !t.fresh[name]:
		return t.root.RemoveAll(name)
	case !info.IsDir():
		return nil
	}
	folder, err := t.root.Open(name)
	if err != nil {
		return err
	}
	children, err := folder.Readdirnames(0)
	folder.Close()
	for _, child := range children {
		if err == nil {
			err = t.hide(path.Join(name, child))
		}
	}
	return err
}

// locate gives an entry's path from the root. It follows links in all but the
// last element as a container would, in which "/" and ".." stop at the image's
// root. os.Root would refuse such links, and /var/run is one in most images.
func (t *tree) locate(entry string) (string, error) {
	folder, base := path.Split(path.Join("/", entry))
	at, rest := "/", strings.Split(folder, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		target, err := t.root.Readlink("." + next)
		if isAbsent(err) || errors.Is(err, syscall.EINVAL) {
			at = next
			continue
		}
		if err != nil {
			return "", err
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return path.Join(".", at, base), nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
