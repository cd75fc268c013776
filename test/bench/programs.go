package main

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// root is the main module, as seen from this folder.
const root = "../.."

// programs are the paths of what is measured.
type programs struct{ lull, withoutAWS, peer string }

func buildPrograms(ctx context.Context, lull, dir string) (programs, error) {
	built := programs{lull: lull, withoutAWS: filepath.Join(dir, "lull-without-aws")}
	info, err := buildinfo.ReadFile(lull)
	if err != nil {
		return built, fmt.Errorf("-lull: %w", err)
	}
	built.peer, err = buildPeer(ctx, lull, dir)
	if err != nil {
		return built, err
	}
	overlay, err := overlayWithoutVPCNode(dir)
	if err != nil {
		return built, err
	}
	if err := buildLike(ctx, info, root, "-overlay", overlay, "-o", built.withoutAWS, "./cmd/lull"); err != nil {
		return built, err
	}
	info, err = buildinfo.ReadFile(built.withoutAWS)
	if err != nil {
		return built, err
	}
	if slices.ContainsFunc(info.Deps, func(module *debug.Module) bool { return strings.HasPrefix(module.Path, "github.com/aws/") }) {
		return built, fmt.Errorf("lull links the AWS SDK even with vpcnode left out of %s", functionList)
	}
	built.withoutAWS, err = unpack(built.withoutAWS, dir)
	return built, err
}

const peerName = "peer"

func buildPeer(ctx context.Context, lull, dir string) (string, error) {
	info, err := buildinfo.ReadFile(lull)
	if err != nil {
		return "", fmt.Errorf("-lull: %w", err)
	}
	built := filepath.Join(dir, peerName)
	if err := buildLike(ctx, info, ".", "-o", built, "./peer"); err != nil {
		return "", err
	}
	return unpack(built, dir)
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

// buildLike runs go build with the flags that made another binary.
func buildLike(ctx context.Context, other *buildinfo.BuildInfo, dir string, args ...string) error {
	command := exec.CommandContext(ctx, "go", "build")
	command.Dir, command.Env = dir, os.Environ()
	for _, setting := range other.Settings {
		switch setting.Key {
		case "-ldflags", "-tags", "-trimpath":
			command.Args = append(command.Args, setting.Key+"="+setting.Value)
		case "CGO_ENABLED":
			command.Env = append(command.Env, setting.Key+"="+setting.Value)
		}
	}
	command.Args = append(command.Args, args...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

const functionList = "functions/functions.go"

func overlayWithoutVPCNode(dir string) (path string, err error) {
	original, err := filepath.Abs(filepath.Join(root, functionList))
	if err != nil {
		return "", err
	}
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	lines := slices.Collect(strings.Lines(string(source)))
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, vpcnode) })
	replacement, path := filepath.Join(dir, "functions.go"), filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(replacement, []byte(strings.Join(lines, "")), 0o600); err != nil {
		return "", err
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: replacement}})
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, overlay, 0o600)
}
