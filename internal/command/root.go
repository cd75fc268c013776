package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/base/program"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
)

// errFound ends a command that worked, and found changes or faults.
var errFound = errors.New("found something")

// foundUnless is nil if a command found all in order.
func foundUnless(inOrder bool) error {
	if inOrder {
		return nil
	}
	return errFound
}

// Options are what a command line has besides its functions.
type Options struct {
	// Name is how help and printed commands call it. It defaults to its file's name.
	Name string
	// Version is what the linker set, if anything.
	Version string
	Extras  []Extra
	// Simulations are for `up`.
	Simulations []runner.Simulation
}

var registered Options

// Register sets the options that [Main] runs with. The public cli.Main takes
// only functions, which keeps cobra and [App] out of the released API.
func Register(o Options) { registered = o }

// Extra is a command that belongs to a program's own functions.
type Extra struct {
	// Group is the heading that help lists it under.
	Group string
	New   func(*App) *cobra.Command
}

// The headings of help.
const (
	TryGroup     = "Try"
	InstallGroup = "Install"
)

// Main runs the command that the process's arguments name, and exits with 1 if
// it found changes or faults, or with 2 on an error.
func Main(functions []*function.Function) {
	sandbox.Init()
	program.SetName(cmp.Or(registered.Name, os.Args[0]))
	err := registered.run(functions)
	switch {
	case errors.Is(err, errFound):
		os.Exit(1)
	case err != nil:
		_ = terminal.Of(os.Stderr).Say(terminal.Red, program.Name()+": "+redact.Clip(err.Error(), 2000)) // There is nowhere else to tell.
		fmt.Fprint(os.Stderr, failure.Stack(err))
		os.Exit(2)
	}
}

func (o Options) run(functions []*function.Function) error {
	if err := service.CheckFunctions(functions); err != nil {
		return err
	}
	root := o.Root(functions, service.Environ())
	for _, command := range root.Commands() {
		program.Commands = append(program.Commands, command.CommandPath())
	}
	err := root.ExecuteContext(untilSignalled())
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}

// Root is the tree of commands, for at least one function.
func (o Options) Root(functions []*function.Function, environment map[string]string) *cobra.Command {
	a := &App{name: program.Name(), functions: functions, environment: environment, version: o.Version, simulations: o.Simulations}
	var showVersion bool
	root := &cobra.Command{
		Use:               a.name,
		Short:             "Kubernetes controllers that sleep",
		SilenceUsage:      true,
		SilenceErrors:     true,
		Args:              refuseUnknownCommand,
		PersistentPreRunE: a.begin,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if showVersion {
				return a.printVersion(cmd, nil)
			}
			return cmd.Help()
		},
		SuggestionsMinimumDistance: 2,
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print the version")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group(TryGroup, withModeOptional(a.planCommand()), withModeOptional(a.forecastCommand()), a.upCommand())
	group(InstallGroup, a.initCommand(), a.manifestsCommand(), a.pruneCommand(), a.doctorCommand(), withModeOptional(a.uninstallCommand()))
	group("Operate", withModeOptional(a.statusCommand()), withModeOptional(a.historyCommand()), a.pauseCommand(), a.resumeCommand(),
		a.replayCommand(), a.sweepCommand(), withModeOptional(a.eventCommand()))
	group("Run in a pod", a.serveCommand(), a.sourceCommand())
	root.AddCommand(a.versionCommand(), controlPlaneCommand(), a.catalogCommand(), copySelfCommand())
	for _, extra := range o.Extras {
		command := extra.New(a)
		command.GroupID = extra.Group
		root.AddCommand(command)
	}
	root.SetHelpFunc(printHelp)
	a.completeFlags(root)
	return root
}

// refuseUnknownCommand says in one line what cobra says in several.
func refuseUnknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("there is no command %.60q: did you mean %s %s?", args[0], root.Name(), near[0])
	}
	return fmt.Errorf("there is no command %.60q: see %s --help", args[0], root.Name())
}
