package main

import (
	"context"
	"debug/buildinfo"
	"encoding/json"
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
	built := programs{lull: lull, withoutAWS: filepath.Join(dir, "lull-without-aws"), peer: filepath.Join(dir, "peer")}
	info, err := buildinfo.ReadFile(lull)
	if err != nil {
		return built, fmt.Errorf("-lull: %w: run make build", err)
	}
	if err := buildLike(ctx, info, ".", "-o", built.peer, "./peer"); err != nil {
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
	return built, nil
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
