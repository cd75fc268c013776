package command

import (
	"github.com/spf13/cobra"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

func (a *App) planCommand() *cobra.Command {
	var serverDryRun bool
	cmd := &cobra.Command{
		Use:   "plan [NAME...]",
		Short: "Show what a sweep would change",
		Long: `Show what a sweep would change. It needs read permissions only, and nothing installed.
Settings come from -f, or else from the environment.
The exit code is 0 for no changes, 1 for changes and 2 for an error.`,
		Example: "  lull plan podstatus",
		RunE: func(cmd *cobra.Command, names []string) error {
			mode := kube.Plan
			if serverDryRun {
				mode = kube.ServerDryRun
			}
			changes, err := a.sweep(cmd, names, mode)
			if err == nil && changes > 0 {
				return errFound
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&serverDryRun, "server-dry-run", false, "also send each write through admission, which needs write permissions")
	a.addSweepFlags(cmd)
	return cmd
}

func (a *App) sweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep [NAME...]",
		Short: "Reconcile every key once, with no Knative",
		Long: `Reconcile every key once, in this process and with no deadline. It heeds each function's mode and pause.
Settings come from -f, or else from the environment.
The exit code is 0, or 2 if anything failed.`,
		Example: "  lull sweep podstatus",
		RunE: func(cmd *cobra.Command, names []string) error {
			_, err := a.sweep(cmd, names, "")
			return err
		},
	}
	a.addSweepFlags(cmd)
	return cmd
}

func (a *App) addSweepFlags(cmd *cobra.Command) {
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	cmd.Flags().BoolVar(&a.asInstalled, "installed", false, "take the functions, their settings and their modes from the cluster")
	cmd.MarkFlagsMutuallyExclusive("installed", "file")
}

func (a *App) sweep(cmd *cobra.Command, names []string, mode kube.Mode) (changes int, err error) {
	set, err := a.engines(cmd, names)
	if err != nil {
		return 0, err
	}
	results, failed := set.Sweep(cmd.Context(), mode)
	done := report.Of(results)
	return len(done.Changes), a.conclude(cmd, done, failed)
}
