// Command lull runs, plans, installs and inspects Kubernetes controllers that sleep.
package main

import (
	"lull.dev/lull/functions"
	"lull.dev/lull/internal/bundled/demo"
	"lull.dev/lull/internal/bundled/guard"
	"lull.dev/lull/internal/command"
)

// version is set by the Makefile.
var version string

func program() command.Program {
	return command.Program{
		Functions: functions.All(),
		Version:   version,
		Extras: []command.Extra{
			{Group: command.TryGroup, New: demo.Command},
			{Group: command.InstallGroup, New: guard.Command},
		},
	}
}

func main() { program().Main() }
