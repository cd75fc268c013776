// Command lull runs, plans, installs and inspects Kubernetes controllers that sleep.
package main

import (
	"lull.dev/lull/functions"
	_ "lull.dev/lull/internal/base/lategc" // A small wake needs no collection.
	"lull.dev/lull/internal/base/program"
	"lull.dev/lull/internal/bundled/demo"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/command"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/scaffold"
	"lull.dev/lull/shared/cli"
)

// version is set by the Makefile.
var version string

func stock() command.Options {
	return command.Options{
		Name:    program.Stock,
		Version: version,
		Extras: []command.Extra{
			{Group: command.TryGroup, New: demo.Command},
			{Group: command.TryGroup, New: scaffold.Command},
			{Group: command.InstallGroup, New: guardCommand},
		},
		Simulations: []runner.Simulation{ec2sim.ForUp},
	}
}

func main() {
	command.Register(stock())
	cli.Main(functions.All()...)
}
