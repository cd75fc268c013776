package compat_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lull.dev/lull/internal/test/lulltest"
)

const (
	commandsFile = "commands.txt"
	settingsFile = "settings.txt"
)

var (
	commandLine  = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) {2,}\S`)
	flagLine     = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)( \S+)? {2,}(.*)$`)
	cobraDefault = regexp.MustCompile(`\(default (".*")\)$`)
)

// commandsOf reads the help.
func commandsOf(t *testing.T, p program) (found facts) {
	cli := lulltest.CLI{T: t, Program: p.binary}
	for _, listed := range commandLine.FindAllStringSubmatch(cli.Run("--help").Exits(0).Stdout, -1) {
		command := listed[1]
		found.add("lull %s", command)
		for _, match := range flagLine.FindAllStringSubmatch(cli.Run(command, "--help").Exits(0).Stdout, -1) {
			short, long, value, help := match[1], match[2], match[3], match[4]
			found.add("lull %s %s takes a value = %t", command, long, value != "")
			if short != "" {
				found.add("lull %s %s = %s", command, short, long)
			}
			if fallback := cobraDefault.FindStringSubmatch(help); fallback != nil {
				found.add("lull %s %s by default = %s", command, long, fallback[1])
			}
		}
	}
	return found
}

func (b baseline) checkCommands(t *testing.T) {
	now := commandsOf(t, current(t))
	assertKept(t, b.lost(t, commandsFile, now), now)

	t.Run("a lost command, a renamed flag and a new default are caught", func(t *testing.T) {
		edits := `-e '/^  pause /d' -e 's/--server-dry-run/--check/' -e 's/127.0.0.1:8080/127.0.0.1:9090/'`
		lost := b.lost(t, commandsFile, commandsOf(t, current(t).broken(t, `lull "$@" | sed `+edits)))
		assertCaught(t, lost, `^lull pause$`)
		assertCaught(t, lost, `^lull plan --server-dry-run`)
		assertCaught(t, lost, `^lull up --listen by default`)
	})
}

// referenceOf is generated from the code, and another test keeps it current.
func referenceOf(p program) string { return filepath.Join(p.root, "docs", "reference.md") }

// settingsOf reads the reference's tables of keys and of variables.
func settingsOf(reference string) (found facts) {
	for line := range strings.Lines(reference) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.ReplaceAll(line, "`", ""), " | ")
		name := strings.TrimPrefix(cells[0], "| ")
		if name != strings.ToUpper(name) {
			found.add("key %s by default = %q", name, cells[1])
			continue
		}
		found.add("variable %s has the key = %q", name, cells[1])
		// A setting may cease to be required.
		if cells[2] != "required" {
			found.add("variable %s by default = %q", name, cells[2])
		}
	}
	return found
}

func (b baseline) checkSettings(t *testing.T) {
	reference := read(t, referenceOf(current(t)))
	now := settingsOf(reference)
	assertKept(t, b.lost(t, settingsFile, now), now)

	t.Run("a renamed variable, a renamed key and a new default are caught", func(t *testing.T) {
		edits := strings.NewReplacer("LULL_LOG_LEVEL", "LULL_VERBOSITY", "delivery.retry", "delivery.tries", "`lull-system`", "`lull`")
		lost := b.lost(t, settingsFile, settingsOf(edits.Replace(reference)))
		assertCaught(t, lost, `^variable LULL_LOG_LEVEL`)
		assertCaught(t, lost, `^key delivery.retry`)
		assertCaught(t, lost, `^key namespace by default`)
	})
}
