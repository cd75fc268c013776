package command

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/doctor"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

// onSite completes a command that acts on what is installed.
func (a *App) onSite(cmd *cobra.Command, run func(*cobra.Command, *installed.Site) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		site, err := a.site(cmd, names)
		if err != nil {
			return err
		}
		return run(cmd, site)
	}
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	return cmd
}

func (a *App) statusCommand() *cobra.Command {
	return a.onSite(&cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show what each function last did",
		Long:  "Show what each function last did, without waking it. The exit code is 1 if a sweep is overdue.",
	}, func(cmd *cobra.Command, site *installed.Site) error {
		status, err := site.Status(cmd.Context())
		if err = cmp.Or(site.RequireAny(), err); err != nil {
			return err
		}
		if a.output != "" {
			err = a.PrintData(cmd, status)
		} else {
			err = status.Write(cmd.OutOrStdout(), time.Now())
		}
		if err == nil && slices.ContainsFunc(status.Functions, func(fn installed.FunctionStatus) bool { return fn.Overdue }) {
			return errFound
		}
		return err
	})
}

func (a *App) doctorCommand() *cobra.Command {
	return a.onSite(&cobra.Command{
		Use:   "doctor [NAME...]",
		Short: "Find what is missing, and say how to fix it",
		Long: `Check the installed functions, or with -f those in the file, against the cluster.
The exit code is 1 if there is a problem. Warnings alone give 0.`,
	}, func(cmd *cobra.Command, site *installed.Site) (err error) {
		findings := doctor.Examine(cmd.Context(), site)
		if a.output != "" {
			err = a.PrintData(cmd, findings)
		} else {
			err = findings.Write(cmd.OutOrStdout())
		}
		if err == nil && !findings.Healthy() {
			return errFound
		}
		return err
	})
}

func (a *App) uninstallCommand() *cobra.Command {
	options := installed.Uninstall{Mode: kube.Apply}
	var dryRun bool
	cmd := a.onSite(&cobra.Command{
		Use:   "uninstall [NAME...]",
		Short: "Remove functions, and leave no finalizer behind",
		Long: `Delete the named functions' objects and strip their finalizers. With no names, do that for all, and delete what they share.
CRDs, the Namespace, WorkloadGuards and whatever a function made or guards all stay.`,
		Example: "  lull uninstall podstatus --dry-run",
	}, func(cmd *cobra.Command, site *installed.Site) error {
		if dryRun {
			options.Mode = kube.Plan
		}
		_, options.Shared, _ = engine.Select(a.functions, cmd.Flags().Args()) // The site has checked the names.
		if options.Shared {
			// A function that -f leaves out goes too, so its finalizers must be known.
			if err := site.Include(cmd.Context(), a.functions, true, a.environment); err != nil {
				return err
			}
		}
		result, failed := site.Uninstall(cmd.Context(), options)
		return a.conclude(cmd, report.Of([]engine.Result{result}), failed)
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed")
	cmd.Flags().BoolVar(&options.KeepFinalizers, "keep-finalizers", false, "leave the finalizers, for a controller that takes over")
	return cmd
}
