package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime/debug"
	"strings"
)

var legalFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)

// licencesOf gathers, by module path, the terms of Go and of every module in a
// program. Most of them ask to be passed on with a binary.
func licencesOf(ctx context.Context, modules []*debug.Module) (tree, error) {
	goroot, err := goCommand(ctx, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	folders, err := foldersOf(ctx, modules)
	if err != nil {
		return nil, err
	}
	folders["go"] = strings.TrimSpace(string(goroot))
	licences := tree{}
	for module, folder := range folders {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		earlier := len(licences)
		for _, entry := range entries {
			if legalFile.MatchString(entry.Name()) {
				if err := licences.add(module, os.DirFS(folder), entry.Name()); err != nil {
					return nil, err
				}
			}
		}
		// Some distributions keep Go's own elsewhere.
		if len(licences) == earlier {
			fmt.Fprintf(os.Stderr, "release: found no licence of %s in %s\n", module, folder)
		}
	}
	return licences, nil
}

func foldersOf(ctx context.Context, modules []*debug.Module) (map[string]string, error) {
	folders := map[string]string{}
	var published []string
	for _, module := range modules {
		source := cmp.Or(module.Replace, module)
		// A folder that replaces a module has no version. It may be relative to the module being packed.
		if source.Version == "" || source.Version == "(devel)" {
			folders[module.Path] = source.Path
		} else {
			published = append(published, source.Path+"@"+source.Version)
		}
	}
	if len(published) == 0 {
		return folders, nil
	}
	output, err := goCommand(ctx, append([]string{"mod", "download", "-json"}, published...)...)
	for found := json.NewDecoder(bytes.NewReader(output)); err == nil && found.More(); {
		var module struct{ Path, Dir string }
		err = found.Decode(&module)
		folders[module.Path] = module.Dir
	}
	return folders, err
}

func goCommand(ctx context.Context, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, "go", args...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("find the licences: go %s %s: %w", args[0], args[1], err)
	}
	return output, nil
}

func (t tree) addLicences(prefix string, program binary) {
	for name, licence := range program.licences {
		t[path.Join(prefix, name)] = licence
	}
}
