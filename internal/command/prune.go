package command

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

func (a *App) pruneCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "prune [NAME...]",
		Short: "Delete what the file no longer renders",
		Long: `Delete the rights, policies, sources and other objects that were rendered earlier for the functions in -f, and are not now.
Run it after each apply: it refuses a file that is not applied. It looks in every namespace, and takes only this install's objects.
The quiet source goes once no function uses it. A function that the file does not list stays: that takes uninstall.`,
		Example: a.examples("prune -f lull.yaml --dry-run", "prune -f lull.yaml"),
		Args:    refuseBlankNames,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if a.file == "" {
				return errors.New("pass -f with the file that was applied")
			}
			return cmp.Or(requireValues(cmd, "source", "mode"), a.overrides.Check())
		},
	}
	a.onInstallation(cmd, func(in *installed.Installation) error {
		mode := kube.Apply
		if dryRun {
			mode = kube.Plan
		}
		result, failed := in.Prune(cmd.Context(), mode)
		return a.conclude(cmd, report.Of([]engine.Result{result}), failed)
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed")
	a.addOverrideFlags(cmd)
	return cmd
}
