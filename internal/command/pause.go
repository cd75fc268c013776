package command

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/shared/function"
)

func (a *App) pauseCommand() *cobra.Command {
	return a.onSelection(&cobra.Command{
		Use:   "pause NAME...",
		Short: "Stop a function's writes, with no rollout",
		Long: `Make a function report its writes and make none. It returns once they have stopped, in its CronJob and the sweep command too.
With -f, all means the file's functions, and otherwise those of every program in the namespace.`,
		Example: a.examples("pause "+a.example(), "pause all"),
	}, func(cmd *cobra.Command, selection inputs.Selection) error {
		paused, err := selection.Pause(cmd.Context(), selection.Names, selection.All)
		if unsure := selection.AwaitStill(cmd.Context(), paused); unsure != nil {
			return function.Join(err, unsure)
		}
		for _, fn := range paused {
			fmt.Fprintln(cmd.OutOrStdout(), fn.Name, "is paused, and its writes have stopped.")
			if remark := selection.Unanswered(cmd.Context(), fn); remark != "" {
				fmt.Fprintln(cmd.OutOrStdout(), remark)
			}
		}
		return err
	})
}

func (a *App) resumeCommand() *cobra.Command {
	return a.onSelection(&cobra.Command{
		Use:   "resume NAME...",
		Short: "Let a paused function write again",
		Long: `Let a paused function write again. The quiet source wakes it to catch up. With stock sources it waits for its next sweep.
With -f, all means the file's functions, and otherwise those of every program in the namespace.`,
	}, func(cmd *cobra.Command, selection inputs.Selection) error {
		resumed, err := selection.Resume(cmd.Context(), selection.Names, selection.All)
		for _, fn := range resumed {
			sweep := []string{"sweep", fn.Name, "--installed"}
			if fn.NeedsFile {
				sweep = []string{"sweep", fn.Name, "-f", cmp.Or(a.file, "lull.yaml")}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is resumed, and %s. To catch up now: %s\n", fn.Name, catchingUp(fn), selection.Suggest(sweep...))
		}
		return err
	})
}

func catchingUp(fn installed.Resumed) string {
	switch {
	case fn.Woken:
		return "the quiet source is asked to wake it for a sweep"
	case fn.SweepEvery > 0:
		return "catches up at its next sweep, within " + duration.HumanDuration(fn.SweepEvery)
	}
	return "catches up at its next sweep"
}

// onSelection completes a command that acts on functions whatever their settings.
func (a *App) onSelection(cmd *cobra.Command, run func(*cobra.Command, inputs.Selection) error) *cobra.Command {
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if len(names) == 0 {
			return fmt.Errorf("name a function, or all: %s %s", cmd.CommandPath(), a.example())
		}
		return refuseBlankNames(cmd, names)
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		selection, err := a.inputs().Select(cmd.Context(), names)
		if err != nil {
			return err
		}
		err = run(cmd, selection)
		if err == nil && selection.Unlisted != nil {
			return fmt.Errorf("other programs' functions may have been missed: %w", selection.Unlisted)
		}
		return err
	}
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	return cmd
}
