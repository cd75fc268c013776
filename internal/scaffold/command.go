package scaffold

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/command"
)

// Command is `lull create`.
func Command(*command.App) *cobra.Command {
	var module Module
	cmd := &cobra.Command{
		Use:   "create DIR --module PATH --from CLONE",
		Short: "Start a Go module for a function of your own",
		Long: `Write a Go module with one working function, its scenarios and fault matrix, lull.yaml and a Makefile.
DIR must be new, empty, or an empty Git repository. lull is not published, so the module imports it from a clone.`,
		Example: "  lull create ../limits --module example.com/limits --from .",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1 || args[0] == "":
				return fmt.Errorf("give one folder to create: see %s --help", cmd.CommandPath())
			case module.Path == "":
				return errors.New("give the module's path, as in --module example.com/limits")
			case module.Clone == "":
				return errors.New("give the folder of a clone of lull, as in --from ~/src/lull")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			module.Dir = args[0]
			created, err := module.Create(cmd.Context())
			if err != nil {
				return err
			}
			command.Progress(cmd, "wrote the function %s in %s", created.Name, module.Dir)
			if !created.Tidy {
				command.Progress(cmd, "its go.mod requires all that lull's does: go mod tidy drops the rest")
			}
			command.Progress(cmd, "next, in that folder: make test")
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	cmd.Flags().StringVar(&module.Path, "module", "", "the new module's path, such as example.com/limits")
	cmd.Flags().StringVar(&module.Clone, "from", "", "the folder of a clone of lull")
	cmd.Flags().StringVar(&module.Name, "name", "", "the name of the function and its command (default DIR's)")
	cobra.CheckErr(cmd.MarkFlagDirname("from"))
	return cmd
}
