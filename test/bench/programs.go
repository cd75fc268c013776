package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"k8s.io/client-go/discovery"
)

// root is the main module, as seen from this folder.
const root = "../.."

// programs are the paths of what is measured.
type programs struct{ lull, peer string }

const peerName = "peer"

// buildPeer builds it once, with the flags that made lull.
func (c *cluster) buildPeer(ctx context.Context) error {
	if c.programs.peer != "" {
		return nil
	}
	progress("building the peer")
	info, err := buildinfo.ReadFile(c.programs.lull)
	if err != nil {
		return fmt.Errorf("-lull: %w", err)
	}
	built := filepath.Join(c.dir, peerName)
	command := exec.CommandContext(ctx, "go", "build", "-o", built)
	command.Env = os.Environ()
	for _, setting := range info.Settings {
		switch setting.Key {
		case "-ldflags", "-tags", "-trimpath":
			command.Args = append(command.Args, setting.Key+"="+setting.Value)
		case "CGO_ENABLED":
			command.Env = append(command.Env, setting.Key+"="+setting.Value)
		}
	}
	command.Args = append(command.Args, "./peer")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	c.programs.peer, err = unpack(built, c.dir)
	return err
}

// unpack copies a program into dir as a container runtime writes an image's
// files, 32 KiB at a time. Linux maps a file in the pieces that it was written
// in, so one straight from the linker shows up to 9 MiB more, and not always.
func unpack(program, dir string) (path string, err error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(program)+".unpacked")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o700)
	if err != nil {
		return "", err
	}
	for piece := range slices.Chunk(content, 32<<10) {
		if _, err := file.Write(piece); err != nil {
			return "", errors.Join(err, file.Close())
		}
	}
	return path, file.Close()
}

// versions says what is compared.
func (c *cluster) versions() (string, error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return "", err
	}
	server, err := client.ServerVersion()
	if err != nil {
		return "", err
	}
	peer, err := buildinfo.ReadFile(c.programs.peer)
	if err != nil {
		return "", err
	}
	var library string
	for _, module := range peer.Deps {
		if module.Path == "sigs.k8s.io/controller-runtime" {
			library = module.Version
		}
	}
	return fmt.Sprintf("On %d cores (%s), with kube-apiserver %s, %s and controller-runtime %s.",
		runtime.NumCPU(), runtime.GOARCH, server.GitVersion, peer.GoVersion, library), nil
}
