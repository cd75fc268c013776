package demo

import (
	"os"

	"github.com/spf13/cobra"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/command"
	"lull.dev/lull/internal/local/runner"
)

// Command is `lull demo`.
func Command(a *command.App) *cobra.Command {
	var project string
	cmd := &cobra.Command{
		Use:   "demo [NAME...]",
		Short: "Break a throwaway cluster, and watch functions wake, repair it and sleep",
		Long:  "Start a control plane on this machine and play a chapter for each function. Every step is checked against the API server.",
		RunE: func(cmd *cobra.Command, names []string) error {
			executable, err := os.Executable()
			if err != nil {
				return err
			}
			restore := runner.SurviveClosedPipe()
			defer restore()
			return Play(cmd.Context(), Options{
				Known: functions.All(), Names: names, Operator: project, Executable: executable,
				Out: cmd.OutOrStdout(), Progress: cmd.ErrOrStderr(),
			})
		},
		ValidArgsFunction: a.CompleteFunctions,
	}
	cmd.Flags().StringVar(&project, "operator", "", "begin with the sample controller-runtime operator, built in this folder, as make demo does")
	return cmd
}
