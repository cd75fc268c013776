package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"lull.dev/lull/internal/base/program"
	"lull.dev/lull/shared/function"
)

// FileName is what `lull init` calls the file.
const FileName = "lull.yaml"

// Starter is a first lull.yaml: safe to apply, and able to sleep.
type Starter struct {
	// Program is the command that its comments name. It defaults to the running one.
	Program string
	// Known are the program's functions.
	Known []*function.Function
	// Names are those to list. With none, it lists all that need no settings,
	// and shows the rest as comments.
	Names            []string
	Image, Namespace string
	// Operator makes the one name an operator's: that of Manifests, or else of a Kubebuilder project in this folder.
	Operator bool
	// Manifests, Deployment and Command are the operator's keys of those names.
	Manifests  []string
	Deployment string
	Command    []string
}

const starterHead = `# yaml-language-server: $schema=./` + SchemaName + `
# Render it with: %[1]s manifests -f ` + FileName + `
version: 1

# Where lull runs and keeps its records.
namespace: %[2]s

# The image of every pod. "make image IMAGE=..." builds and pushes one.
%[3]s

# Programs in one namespace share the quiet source and the dead-letter sink. Give all
# their files one image for those, so that applying one file changes nothing of another's.
# sharedImage: registry.example.com/lull:v1

# The quiet source sends only the changes that matter, so functions can sleep.
source: quiet

# In plan mode functions have read-only rights, and report what they would change.
# Once "%[1]s history" shows what you expect, change this, or one function's, to apply.
mode: plan

# What your cluster requires of every pod. A function can override each key.
# labels: {team: platform}
# nodeSelector: {kubernetes.io/os: linux}
# tolerations: [{key: dedicated, operator: Exists}]
# resources: {limits: {memory: 128Mi}}

functions:
`

const starterRelease = `  %s:
    # Its pod is its Deployment's. In plan mode it is not run, and "plan" is the preview.
    # To cut over, set this, and scale the Deployment to zero.
    # mode: apply
    operator:
      %s
`

const starterProject = `  %[1]s:
    # The operator's own image. The one above runs the source and the sink.
    # image: registry.example.com/%[1]s:v1
    # mode: apply
    # env: {ENABLE_WEBHOOKS: "false"}
    operator:
      role: config/rbac/role.yaml
      # Or, to run it as its own Deployment does, in place of image, role and crds:
      # manifests: dist/install.yaml
      # These two are for this machine alone.
      binary: bin/manager
      %[2]s
`

const starterSleep = `      # args: [--zap-devel=false]
      # Let it sleep for so long, even if lull cannot see its timers.
      # maxSleep: 10m
      # Keep changes that do not matter from waking it.
      # watches:
      #   Pod: {ownedBy: Job, fields: [status.phase]}
`

// Files are lull.yaml and the schema that it points editors to, by name, and
// what the file resolves to. They are meant for dir, which is only read.
func (s Starter) Files(dir string) (map[string][]byte, *Install, error) {
	text, err := s.text(dir)
	if err != nil {
		return nil, nil, err
	}
	file, err := Parse(text)
	if err != nil {
		return nil, nil, err
	}
	// A project's role may not be generated yet.
	if s.Operator && len(s.Manifests) == 0 {
		file.Functions = nil
	}
	file.anchor(dir)
	install, err := file.Resolve(s.Known, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	schemaText, err := Schema(s.Known)
	return map[string][]byte{FileName: text, SchemaName: schemaText}, install, err
}

// Write makes the [Starter.Files] in dir, and replaces neither.
func (s Starter) Write(dir string) (*Install, error) {
	files, install, err := s.Files(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	if err := Create(path, files[FileName], 0o644); err != nil {
		return nil, err
	}
	err = Create(filepath.Join(dir, SchemaName), files[SchemaName], 0o644)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, errors.Join(err, os.Remove(path))
	}
	return install, nil
}

// Create writes a new file whole, or leaves none.
func Create(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return existsError(path)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// existsError is [fs.ErrExist] for a path.
type existsError string

func (e existsError) Error() string {
	return string(e) + " exists already: edit it, or run this in another folder"
}
func (existsError) Unwrap() error { return fs.ErrExist }

func (s Starter) text(dir string) ([]byte, error) {
	file := Default()
	file.Namespace, file.Image = cmp.Or(s.Namespace, file.Namespace), cmp.Or(s.Image, file.Image)
	command := cmp.Or(s.Program, program.Name())
	image := "# image: registry.example.com/" + strings.ToLower(command) + ":v1"
	if s.Image != "" {
		image = "image: " + scalar(s.Image)
	}
	text := fmt.Appendf(nil, starterHead, command, scalar(file.Namespace), image)
	if s.Operator {
		section, err := s.operatorSection(dir)
		return append(text, section...), err
	}
	chosen, err := file.Resolve(s.Known, s.Names, nil)
	if err != nil {
		return nil, err
	}
	var sections []string
	for _, declared := range s.Known {
		isIt := func(fn Resolved) bool { return fn.Name == declared.Name }
		skipped := slices.ContainsFunc(chosen.Skipped, isIt)
		// A file must list at least one function.
		if skipped || slices.ContainsFunc(chosen.Selected, isIt) {
			sections = append(sections, starterSection(declared, skipped && len(chosen.Selected) > 0))
		}
	}
	return append(text, strings.Join(sections, "\n")...), nil
}

func (s Starter) operatorSection(dir string) (string, error) {
	if len(s.Names) != 1 {
		return "", errors.New("give the operator one name")
	}
	file := File{Functions: map[string]Options{s.Names[0]: {Operator: &Operator{}}}}
	if _, err := file.WithOperators(s.Known); err != nil {
		return "", err
	}
	if len(s.Manifests) > 0 {
		return fmt.Sprintf(starterRelease+starterSleep, scalar(s.Names[0]), s.releaseKeys()), nil
	}
	// An operator of built-in kinds has none.
	const bases = "config/crd/bases"
	crds := "crds: " + bases
	if _, err := os.Stat(filepath.Join(dir, bases)); err != nil {
		crds = "# " + crds
	}
	return fmt.Sprintf(starterProject+starterSleep, scalar(s.Names[0]), crds), nil
}

func (s Starter) releaseKeys() string {
	keys := "manifests: " + flowList(s.Manifests)
	if s.Deployment != "" {
		keys += "\n      deployment: " + scalar(s.Deployment)
	}
	if len(s.Command) > 0 {
		keys += "\n      # Its image's entrypoint, since the Deployment has no command.\n      command: " + flowList(s.Command)
	}
	return keys
}

// flowList quotes an item that has a character which means something in a list.
func flowList(items []string) string {
	var written []string
	for _, item := range items {
		if strings.ContainsAny(item, ",[]{}:?") {
			written = append(written, strconv.Quote(item))
		} else {
			written = append(written, scalar(item))
		}
	}
	return "[" + strings.Join(written, ", ") + "]"
}

// starterSection shows every setting as a comment, so that defaults stay defaults.
func starterSection(declared *function.Function, commentedOut bool) string {
	lines := []string{"  # " + declared.Summary + "."}
	if commentedOut {
		lines = append(lines, "  # "+declared.Name+":")
	} else {
		lines = append(lines, "  "+declared.Name+":")
	}
	lines = append(lines, "    # mode: apply")
	if len(declared.Settings) > 0 {
		lines = append(lines, "    # settings:")
	}
	for _, setting := range declared.Settings {
		help := strings.Join(strings.Fields(setting.Help), " ")
		if setting.Required {
			help = "Required. " + help
		}
		lines = append(lines, "    #   # "+help, "    #   "+setting.Key+": "+scalar(setting.Default))
	}
	return strings.Join(lines, "\n") + "\n"
}

// scalar writes text so that YAML reads the same text back.
func scalar(text string) string {
	var node yaml.Node
	err := yaml.Unmarshal([]byte(text), &node)
	isPlain := err == nil && len(node.Content) == 1 && node.Content[0].Value == text && !isNull(node.Content[0])
	if isPlain && text != "" {
		return text
	}
	return fmt.Sprintf("%q", text)
}
