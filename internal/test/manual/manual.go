// Package manual types the commands of a page of the docs into a shell, so that they stay true.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

var fence = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")

// Page is the text of a Markdown file.
type Page string

// Read takes a path from the top of the repository.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), path))
	require.NoError(t, err)
	return Page(text)
}

// Blocks are the page's code blocks in one language.
func (p Page) Blocks(language string) (found []string) {
	for _, match := range fence.FindAllStringSubmatch(string(p), -1) {
		if match[1] == language {
			found = append(found, match[2])
		}
	}
	return found
}

// step is a command, and any output that the page shows for it.
type step struct{ command, output string }

// steps are the lines of the sh blocks, and the prompts of the console blocks.
func (p Page) steps() (steps []step) {
	for _, match := range fence.FindAllStringSubmatch(string(p), -1) {
		switch text := strings.ReplaceAll(match[2], "\\\n", ""); match[1] {
		case "sh":
			for line := range strings.Lines(text) {
				steps = append(steps, step{command: strings.TrimSpace(line)})
			}
		case "console":
			command, output, _ := strings.Cut(strings.TrimPrefix(text, "$ "), "\n")
			steps = append(steps, step{command, output})
		}
	}
	return steps
}

// Reader follows a page. The test fails unless it deals with every command, in order.
type Reader struct {
	Page
	// Dir is the working folder, and Env holds the shell's variables.
	Dir string
	Env []string

	t            testing.TB
	steps        []step
	replacements []string
}

// Follow starts in an empty folder, with program on the PATH as lull.
func Follow(t testing.TB, path, program string) *Reader {
	t.Helper()
	rig.Program(t, "kubectl")
	bin := t.TempDir()
	require.NoError(t, os.Symlink(program, filepath.Join(bin, "lull")))
	r := &Reader{Page: Read(t, path), t: t, Dir: t.TempDir(), Env: []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "KUBECACHEDIR=" + t.TempDir()}}
	r.steps = r.Page.steps()
	t.Cleanup(func() {
		if !t.Failed() && !t.Skipped() {
			require.Empty(t, r.steps, "commands of %s that were not run", path)
		}
	})
	return r
}

// Replace puts something of the test's in the place of what later commands say, such as a port.
func (r *Reader) Replace(shown, typed string) { r.replacements = append(r.replacements, shown, typed) }

// Save writes a file that the page takes the user to have.
func (r *Reader) Save(name, content string) {
	r.t.Helper()
	r.write(name, strings.NewReplacer(r.replacements...).Replace(content))
}

func (r *Reader) write(name, content string) {
	r.t.Helper()
	require.NoError(r.t, os.WriteFile(filepath.Join(r.Dir, name), []byte(content), 0o600))
}

// Edit changes a file, as the page says to in words.
func (r *Reader) Edit(name, old, changed string) {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.Dir, name))
	require.NoError(r.t, err)
	require.Contains(r.t, string(text), old)
	r.write(name, strings.Replace(string(text), old, changed, 1))
}

func (r *Reader) next(start string) step {
	r.t.Helper()
	require.NotEmpty(r.t, r.steps, "the page has no more commands, and so no %q", start)
	next := r.steps[0]
	require.True(r.t, strings.HasPrefix(next.command, start), "the page goes on with %q, and not with %q", next.command, start)
	r.steps = r.steps[1:]
	return next
}

func (r *Reader) shell(command string) (lulltest.CLI, []string) {
	return lulltest.CLI{T: r.t, Program: "sh", Dir: r.Dir, Env: r.Env}, []string{"-c", strings.NewReplacer(r.replacements...).Replace(command)}
}

// Run runs a command that is not on the page.
func (r *Reader) Run(command string) lulltest.Result {
	r.t.Helper()
	shell, args := r.shell(command)
	return shell.Run(args...)
}

// Types runs the page's next command, which must begin with start, and print any output that the page shows.
func (r *Reader) Types(start string) lulltest.Result {
	r.t.Helper()
	next := r.next(start)
	result := r.Run(next.command)
	if next.output != "" {
		require.Equal(r.t, next.output, result.Stdout, result.Stderr)
	}
	return result
}

// Starts is [Reader.Types] for a command that runs until it is stopped.
func (r *Reader) Starts(start string, flags ...string) *lulltest.Daemon {
	r.t.Helper()
	shell, args := r.shell("exec " + r.next(start).command + " " + strings.Join(flags, " "))
	return shell.Start(args...)
}

// Exports stands for the page's next command, which sets a variable to a value that only the reader knows.
func (r *Reader) Exports(name, value string) {
	r.t.Helper()
	r.next("export " + name + "=")
	r.Env = append(r.Env, name+"="+value)
}

// Passes over the next command. The caller says why.
func (r *Reader) Passes(start string) {
	r.t.Helper()
	r.next(start)
}
