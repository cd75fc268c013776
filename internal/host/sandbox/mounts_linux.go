package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// While the sandbox is built, the root is a tmpfs that holds these two.
const oldRoot, newRoot = "/old", "/new"

// enter builds root in memory, and makes it all that this mount namespace has.
func enter(root *node) error {
	// Any folder serves for the first tmpfs, since the pivot uncovers it again.
	const stage = "/dev"
	for _, step := range []func() error{
		func() error { return mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return mount("tmpfs", stage, "tmpfs", unix.MS_NOSUID, "mode=755") },
		func() error { return os.Mkdir(stage+oldRoot, 0o700) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(stage, stage+oldRoot)) },
		func() error { return build(newRoot, root, accessInherited) },
		func() error { return os.Chdir(newRoot) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH)) },
		func() error { return os.Chdir("/") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("build the sandbox's files: %w", err)
		}
	}
	return nil
}

// build makes n at path. It follows no link: all above path is a folder that it has made.
func build(path string, n *node, above access) error {
	var err error
	switch n.Kind {
	case kindLink:
		return os.Symlink(n.Source, path)
	case kindFile:
		return os.WriteFile(path, n.Content, fileMode)
	case kindHostFile:
		err = os.WriteFile(path, nil, fileMode)
	default:
		err = os.Mkdir(path, 0o755)
	}
	switch {
	case err != nil:
		return err
	case n.Kind == kindFolder:
		return fill(path, n, above)
	case n.Kind == kindProc:
		// Root could set the kernel's settings through a writable one. The option hides the supervisor.
		return mount("proc", path, "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid=ptraceable")
	}
	err = mount(oldRoot+n.Source, path, "", unix.MS_BIND|unix.MS_REC, "")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.EACCES) {
		return os.Remove(path) // It has gone since it was listed, or is another user's.
	} else if err != nil {
		return err
	}
	return makeReadOnly(path, unix.AT_RECURSIVE)
}

// fill builds a folder's entries. It is a mount of its own where its access differs from that above.
func fill(path string, n *node, above access) error {
	own := n.Access
	if own == accessInherited {
		own = max(above, accessReadOnly)
	}
	if own != above {
		if err := mount(path, path, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	for name, child := range n.Children {
		if err := build(path+"/"+name, child, own); err != nil {
			return err
		}
	}
	if own != above && own == accessReadOnly {
		return makeReadOnly(path, 0)
	}
	return nil
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

func makeReadOnly(path string, flags uint) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}); err != nil {
		return &fs.PathError{Op: "mount_setattr", Path: path, Err: err}
	}
	return nil
}
