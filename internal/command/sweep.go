package command

import (
	"cmp"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/shared/kube"
)

func (a *App) planCommand() *cobra.Command {
	sweep := inputs.Sweep{Mode: kube.Plan}
	var serverDryRun bool
	cmd := &cobra.Command{
		Use:   "plan [NAME...]",
		Short: "Show what a sweep would change",
		Long: `Show what a sweep would change. It needs read permissions only, and nothing installed.
Settings come from -f, or else from the environment, or else from the install. An operator is planned by its binary.
The exit code is 0 for no changes, 1 for changes and 2 for an error.`,
		Example: a.examples("plan " + a.example()),
		RunE: func(cmd *cobra.Command, names []string) error {
			if serverDryRun {
				sweep.Mode = kube.ServerDryRun
			}
			changes, err := a.sweep(cmd, names, sweep)
			return cmp.Or(err, foundUnless(changes == 0))
		},
	}
	cmd.Flags().BoolVar(&serverDryRun, "server-dry-run", false, "also send each write through admission, which needs write permissions")
	a.addSweepFlags(cmd, &sweep)
	return cmd
}

func (a *App) sweepCommand() *cobra.Command {
	var sweep inputs.Sweep
	cmd := &cobra.Command{
		Use:   "sweep [NAME...]",
		Short: "Reconcile every key once, with no Knative",
		Long: `Reconcile every key once, in this process and with no deadline. Settings come from -f, or else from the environment.
An installed function writes only as its own ServiceAccount and by its installed settings, and not if it is paused or in plan mode.
Another program's function, if named, is woken in the cluster through the quiet source, and waited for.
The exit code is 0, or 2 if anything failed.`,
		Example: a.examples("sweep " + a.example() + " --installed"),
		Args:    refuseBlankNames,
		RunE: func(cmd *cobra.Command, names []string) error {
			_, err := a.sweep(cmd, names, sweep)
			return err
		},
	}
	a.addSweepFlags(cmd, &sweep)
	return cmd
}

func (a *App) addSweepFlags(cmd *cobra.Command, sweep *inputs.Sweep) {
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	cmd.Flags().BoolVar(&sweep.Installed, "installed", false, "take the functions, their settings and their modes from the cluster")
	cmd.MarkFlagsMutuallyExclusive("installed", "file")
}

func (a *App) sweep(cmd *cobra.Command, names []string, sweep inputs.Sweep) (changes int, err error) {
	sweeper, err := a.inputs().Sweeper(cmd.Context(), names, sweep)
	if err != nil {
		return 0, err
	}
	reportSkipped(cmd, sweeper.Install)
	done, failed := sweeper.Run(cmd.Context())
	return len(done.Changes), a.conclude(cmd, done, failed)
}
