// Command lull runs, plans, installs and inspects Kubernetes controllers that sleep.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"knative.dev/pkg/signals"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/redact"
	"lull.dev/lull/internal/service"
)

// errFound ends a command that worked, and found changes or faults.
var errFound = errors.New("found something")

func main() {
	root := newRoot(&app{functions: functions.All(), environment: service.Environ()})
	switch err := root.ExecuteContext(signals.NewContext()); {
	case errors.Is(err, errFound):
		os.Exit(1)
	case err != nil:
		fmt.Fprintln(os.Stderr, "lull:", redact.Clip(err.Error(), 2000))
		os.Exit(2)
	}
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:           "lull",
		Short:         "Kubernetes controllers that sleep",
		SilenceUsage:  true,
		SilenceErrors: true,
		// Its own version of this error takes several lines.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("there is no command %.60q: did you mean lull %s?", args[0], near[0])
			}
			return fmt.Errorf("there is no command %.60q: see lull --help", args[0])
		},
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		SuggestionsMinimumDistance: 2,
	}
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
	group("Try", a.demoCommand(), a.planCommand(), a.upCommand())
	group("Install", a.manifestsCommand(), a.guardCommand(), a.doctorCommand(), a.uninstallCommand())
	group("Operate", a.statusCommand(), a.pauseCommand(), a.resumeCommand(), a.replayCommand(), a.sweepCommand(), a.eventCommand())
	group("Run in a pod", a.serveCommand(), a.sourceCommand())
	root.AddCommand(versionCommand(), controlPlaneCommand())
	return root
}
