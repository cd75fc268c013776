package command

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
)

func (a *App) forecastCommand() *cobra.Command {
	options := forecast.Options{Functions: map[string][]config.Function{}}
	cmd := &cobra.Command{
		Use:   "forecast [NAME...]",
		Short: "Say how much each function would sleep on this cluster",
		Long: `Watch the cluster as each source would, and give the share of time that each function would have no pod, and what wakes it most.
It needs only list and watch, and nothing installed. A kind that is missing or forbidden makes a share unknown. Ctrl-C gives the result so far.`,
		Example: a.examples("forecast --for 1h", "forecast "+a.example()+" --for 24h -o json"),
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := forecast.CheckLength(options.For); err != nil {
				return fmt.Errorf("--for: %w", err)
			}
			names = a.namesOrEnvironment(names)
			given, err := a.install(names, a.environment)
			if err != nil {
				return err
			}
			for _, source := range []string{config.QuietSource, config.StockSource} {
				install, err := a.withSource(given, names, source)
				if err != nil {
					return err
				}
				// Watches are known before a function's required settings are.
				options.Functions[source] = slices.Concat(install.Selected, install.Skipped)
			}
			return a.forecast(cmd, options)
		},
	}
	cmd.Flags().DurationVar(&options.For, "for", 10*time.Minute, "how long to watch, from 1s to 168h")
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	return cmd
}

func (a *App) forecast(cmd *cobra.Command, options forecast.Options) (err error) {
	options.Config, err = a.RESTConfig(cmd)
	if err != nil {
		return err
	}
	options.Progress = func(status forecast.Status) {
		Progress(cmd, "Watched for %s of %s. Events: %d from the quiet source, %d from stock sources.",
			status.Elapsed.Round(time.Second), options.For, status.Events[config.QuietSource], status.Events[config.StockSource])
	}
	Progress(cmd, "Listing what the functions watch. Once that is done, Ctrl-C gives the result so far.")
	result, err := forecast.Sample(cmd.Context(), options)
	if err != nil {
		return err
	}
	if a.output != "" {
		return a.PrintData(cmd, result)
	}
	return result.Write(cmd.OutOrStdout())
}

// withSource resolves an install again, since its default sweep periods depend on
// the source. It does not read the file again, which may be standard input.
func (a *App) withSource(install *config.Install, names []string, source string) (*config.Install, error) {
	file, environment := install.File, a.environment
	file.Source = source
	if a.file != "" {
		environment = nil
	}
	return file.Resolve(a.functions, names, environment)
}
