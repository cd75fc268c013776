// Package program holds the name by which messages and generated comments call
// the command that a person should run.
package program

import (
	"path/filepath"
	"strings"
)

// Stock is the command that can operate any program's functions. It is the name
// in a process that has no command line of lull's, such as one that func built.
const Stock = "lull"

var name = Stock

// Name is the running program's, and is safe to paste into a shell.
func Name() string { return name }

// SetName names the program after the path that it was run by. Call it before
// any other goroutine starts.
func SetName(path string) { name = nameOf(path) }

// Commands are the program's subcommands, each as it is typed, such as "lull status". Set it before any other goroutine starts.
var Commands []string

func nameOf(path string) string {
	base := strings.Map(func(r rune) rune {
		isPlain := ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9') || r == '.' || r == '_'
		if isPlain {
			return r
		}
		return '-'
	}, filepath.Base(path))
	base = strings.Trim(base, "-.")
	if base == "" {
		return Stock
	}
	return base
}
