// Package cli makes a whole program of some functions: the command that plans,
// installs and operates them, and the entry point of their image.
package cli

import (
	"lull.dev/lull/internal/command"
	"lull.dev/lull/shared/function"
)

// Main runs the command that the process's arguments name: plan, up, manifests,
// serve, status and the rest. Help and printed commands call the program by its
// file's name.
//
// Main exits with 1 if the command found changes or faults, and with 2 on an
// error, such as two functions of one name. Otherwise it returns.
func Main(functions ...*function.Function) { command.Main(functions) }
