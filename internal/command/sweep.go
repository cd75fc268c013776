package command

import (
	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/runtime/report"
)

func (a *App) sweepCommand() *cobra.Command {
	var sweep inputs.Sweep
	cmd := &cobra.Command{
		Use:   "sweep [NAME...]",
		Short: "Reconcile every key once, with no Knative",
		Long: `Reconcile every key once, in this process and with no deadline. Settings come from -f, or else from the environment.
An installed function writes only as its own ServiceAccount and by its installed settings, and not if it is paused or in plan mode.
An operator in -f, or another program's function if named, is woken in the cluster through the quiet source, and waited for.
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

func (a *App) sweep(cmd *cobra.Command, names []string, sweep inputs.Sweep) (report.Report, error) {
	sweeper, err := a.inputs().Sweeper(cmd.Context(), names, sweep)
	if err != nil {
		return report.Report{}, err
	}
	reportSkipped(cmd, sweeper.Install)
	done, failed := sweeper.Run(cmd.Context())
	return done, a.conclude(cmd, done, failed)
}
