package command

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (a *App) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: a.printVersion}
}

func (a *App) printVersion(cmd *cobra.Command, _ []string) error {
	built := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		built = cmp.Or(info.Main.Version, built)
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s %s %s %s/%s\n", a.name, cmp.Or(a.version, built), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
