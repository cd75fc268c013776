package scaffold

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/scaffold/myfunction"
	"lull.dev/lull/shared/function"
)

// The patterns leave out what a build or an editor may have put in that folder.
//
//go:embed myfunction/*.go myfunction/cmd myfunction/Makefile myfunction/README.md myfunction/.gitignore
var template embed.FS

const (
	placeholder  = "myfunction"
	templatePath = lullModule + "/internal/scaffold/" + placeholder
	// onlyOnceCreated keeps a slow test from running both here and in the module that our tests create.
	onlyOnceCreated = "//go:build created\n\n"
)

// Module is a module to create.
type Module struct {
	// Dir is the folder to write, and Clone is lull's.
	Dir, Clone string
	// Path is the module's import path.
	Path string
	// Name is the function's and the command's. It defaults to Dir's.
	Name string
}

// Created is what [Module.Create] settled on.
type Created struct {
	Name string
	// Tidy is false if go.mod still has requirements that the module does not use.
	Tidy bool
}

// Create writes the whole module, or nothing.
func (m Module) Create(ctx context.Context) (Created, error) {
	dir, err := filepath.Abs(m.Dir)
	if err != nil {
		return Created{}, err
	}
	if err := requireEmpty(dir); err != nil {
		return Created{}, err
	}
	m.Name, err = nameOf(m.Name, dir)
	if err != nil {
		return Created{}, err
	}
	files, err := m.files()
	if err != nil {
		return Created{}, err
	}
	made, err := write(dir, files)
	if err != nil {
		return Created{}, made.undo(err)
	}
	isTidy := tidy(ctx, dir)
	if err := ctx.Err(); err != nil {
		return Created{}, made.undo(err)
	}
	return Created{Name: m.Name, Tidy: isTidy}, nil
}

func nameOf(given, dir string) (string, error) {
	if given != "" {
		return given, service.CheckName(given)
	}
	name := strings.Join(strings.Fields(filepath.Base(dir)), "-")
	if err := service.CheckName(name); err != nil {
		return "", fmt.Errorf("%w; choose another folder, or pass --name", err)
	}
	return name, nil
}

// files are the module's, by slash-separated path.
func (m Module) files() (map[string][]byte, error) {
	files, err := goModFiles(m.Path, m.Clone)
	if err != nil {
		return nil, err
	}
	for _, part := range []func() (map[string][]byte, error){m.sourceFiles, m.installFiles} {
		more, err := part()
		if err != nil {
			return nil, err
		}
		maps.Copy(files, more)
	}
	return files, nil
}

func (m Module) sourceFiles() (map[string][]byte, error) {
	goName := packageName(m.Name)
	// At each place the first match wins, and what it wrote is not read again.
	replacer := strings.NewReplacer(
		onlyOnceCreated, "",
		placeholder+` "`+templatePath, goName+` "`+m.Path,
		"package "+placeholder, "package "+goName,
		"Package "+placeholder, "Package "+goName,
		placeholder+".Function", goName+".Function",
		placeholder, m.Name,
	)
	files := map[string][]byte{}
	err := fs.WalkDir(template, placeholder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := template.ReadFile(path)
		name := replacer.Replace(strings.TrimPrefix(path, placeholder+"/"))
		files[name] = []byte(replacer.Replace(string(content)))
		return err
	})
	return files, err
}

// takenNames are Go's keywords, and the names that package main cannot import another by.
const takenNames = `break case chan const continue default defer else fallthrough for func go goto if import interface
	map package range return select struct switch type var cli documentation init main`

func packageName(name string) string {
	name = strings.ReplaceAll(name, "-", "")
	if slices.Contains(strings.Fields(takenNames), name) {
		return name + "fn"
	}
	return name
}

// installFiles are what the new program's own init would write.
func (m Module) installFiles() (map[string][]byte, error) {
	renamed := *myfunction.Function
	renamed.Name = m.Name
	files, _, err := config.Starter{Program: m.Name, Known: []*function.Function{&renamed}}.Files(m.Dir)
	return files, err
}
