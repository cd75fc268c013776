package command

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/sender"
)

func (a *App) pauseCommand() *cobra.Command {
	return a.editRecords(&cobra.Command{
		Use:     "pause NAME...",
		Short:   "Stop a function's writes, with no rollout",
		Long:    "Make a function report its writes and make none, from its next invocation. Its CronJob and `lull sweep` heed this too.",
		Example: "  lull pause podstatus\n  lull pause all",
	}, func(rec *record.Record) { rec.Paused = cmp.Or(rec.Paused, time.Now().UTC().Format(time.RFC3339)) },
		func(name, _ string) string {
			return name + " is paused. An invocation that has already begun may write until it ends."
		})
}

func (a *App) resumeCommand() *cobra.Command {
	return a.editRecords(&cobra.Command{
		Use:   "resume NAME...",
		Short: "Let a paused function write again",
	}, func(rec *record.Record) { rec.Paused = "" },
		func(name, flags string) string {
			return fmt.Sprintf("%[1]s is resumed, and catches up at its next sweep. To catch up now: lull sweep %[1]s --installed%[2]s", name, flags)
		})
}

// editRecords needs nothing but the Leases, so it works when all else is broken.
func (a *App) editRecords(cmd *cobra.Command, edit func(*record.Record), outcome func(name, flags string) string) *cobra.Command {
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if len(names) == 0 {
			return fmt.Errorf("name a function, or all: %s podstatus", cmd.CommandPath())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		selected, all, err := engine.Select(a.functions, names)
		file := config.File{}
		if err == nil && a.file != "" {
			file, err = config.Read(a.file)
		}
		if err != nil {
			return err
		}
		runtime, err := a.runtime(cmd, file.Namespace)
		if err != nil {
			return err
		}
		edited, err := installed.EditRecords(cmd.Context(), runtime, selected, all, edit)
		for _, name := range edited {
			fmt.Fprintln(cmd.OutOrStdout(), outcome(name, a.clusterFlags(runtime.Namespace)))
		}
		return err
	}
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	return cmd
}

// clusterFlags repeats the flags that chose the cluster, so that a suggested
// command cannot reach another.
func (a *App) clusterFlags(namespace string) (flags string) {
	if namespace != config.DefaultNamespace {
		flags += " -n " + namespace
	}
	if a.kubeconfig != "" {
		flags += " --kubeconfig " + sender.Quote(a.kubeconfig)
	}
	if a.context != "" {
		flags += " --context " + sender.Quote(a.context)
	}
	return flags
}
