package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	hostname     = "lull-plan"
	nameServer   = "127.0.0.53"
	defaultHome  = "/tmp/home"
	standardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// isolated lays out the files and variables that p will see in its namespaces.
func (p Program) isolated(options Options) (setup, error) {
	s := setup{Args: p.Command}
	var t tree
	var err error
	if p.Root != "" {
		if t, err = p.image(); err != nil {
			return setup{}, err
		}
		if s.Path, _, err = p.findInImage(); err != nil {
			return setup{}, err
		}
		s.Env, s.Dir = p.environment(nil), filepath.Join("/", p.Dir)
	} else {
		if s.Path, err = p.Executable(); err != nil {
			return setup{}, err
		}
		if s.Dir, err = workingDirectory(); err != nil {
			return setup{}, err
		}
		programs := interpreters(s.Path)
		if t, err = hostView(s.Dir, programs, p.Command[1:], options.Hide); err != nil {
			return setup{}, err
		}
		s.Env = p.environment(programs)
	}
	for path, content := range networkFiles(options.AllowNetwork, p.Root != "") {
		if err := t.put(path, &node{Kind: kindFile, Content: content}); err != nil {
			return setup{}, err
		}
	}
	addKernelFolders(t)
	if err := p.place(t); err != nil {
		return setup{}, err
	}
	if len(p.Launcher) > 0 {
		if s, err = p.launchInside(s, t); err != nil {
			return setup{}, err
		}
	}
	if dir, _, _ := t.resolve(s.Dir); t.at(dir) == nil {
		if _, err := t.folder(s.Dir); err != nil {
			return setup{}, err
		}
	}
	s.Tree = t.Root
	return s, nil
}

func workingDirectory() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("find the working directory: %w", err)
	}
	return filepath.EvalSymlinks(dir)
}

func (p Program) image() (tree, error) {
	root, err := filepath.Abs(p.Root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return tree{}, fmt.Errorf("open the image: %w", err)
	}
	return newTree(root), nil
}

// environment is Env with a HOME, and a PATH that leads to programs.
func (p Program) environment(programs []string) map[string]string {
	var path []string
	for _, program := range programs {
		if dir := filepath.Dir(program); !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	env := map[string]string{"HOME": defaultHome, "PATH": strings.Join(append(path, standardPath), ":")}
	maps.Copy(env, p.Env)
	return env
}

// place adds Folders and Files.
func (p Program) place(t tree) error {
	folders := append([]string{"/tmp"}, p.Folders...)
	if home := cmp.Or(p.Env["HOME"], defaultHome); filepath.IsAbs(home) {
		folders = append(folders, home)
	}
	for _, path := range folders {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("%q is not the absolute path of a folder", path)
		}
		folder, err := t.folder(path)
		if err != nil {
			return err
		}
		folder.Access = accessWritable
	}
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(p.Files)) {
		errs = append(errs, t.put(path, &node{Kind: kindFile, Content: p.Files[path]}))
	}
	return errors.Join(errs...)
}

func addKernelFolders(t tree) {
	dev := newFolder()
	for _, name := range []string{"null", "zero", "full", "random", "urandom"} {
		dev.Children[name] = &node{Kind: kindHostFile, Source: "/dev/" + name}
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		dev.Children[name] = &node{Kind: kindLink, Source: "/proc/self/fd" + target}
	}
	dev.Children["shm"] = &node{Access: accessWritable, Children: map[string]*node{}}
	t.Root.Children["dev"] = dev
	t.Root.Children["proc"] = &node{Kind: kindProc}
	t.Root.Children["sys"] = newFolder()
	// Runtimes count processors here.
	if cpus := hostNode("/sys/devices/system/cpu"); cpus != nil {
		_ = t.put(cpus.Source, cpus) // The new /sys has no links.
	}
}

// networkFiles say how names are looked up, and whom to trust.
func networkFiles(allowNetwork, image bool) map[string][]byte {
	files := map[string][]byte{
		"/etc/nsswitch.conf": []byte("passwd: files\ngroup: files\nhosts: files dns\n"),
		"/etc/hosts":         []byte("127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.0.1 " + hostname + "\n"),
		"/etc/resolv.conf":   []byte("nameserver " + nameServer + "\noptions attempts:1\n"),
	}
	if !allowNetwork {
		files["/etc/hostname"] = []byte(hostname + "\n")
		return files
	}
	for _, path := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		if content, err := os.ReadFile(path); err == nil {
			files[path] = content
		}
	}
	if image {
		bundles := []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
		for _, path := range bundles {
			if content, err := os.ReadFile(path); err == nil {
				files[bundles[0]] = content // Go looks there first.
				break
			}
		}
	}
	return files
}
