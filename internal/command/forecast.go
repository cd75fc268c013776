package command

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/forecast"
)

func (a *App) forecastCommand() *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "forecast [NAME...]",
		Short: "Say how much each function would sleep on this cluster",
		Long: `Watch the cluster as each source would, and give the share of time that each function would have no pod, and what wakes it most.
It needs only list and watch, and nothing installed. A kind that is missing or forbidden makes a share unknown. Ctrl-C gives the result so far.
A name may be that of another program's installed function.
An operator in -f is first run as in a plan, to learn its watches and timers, and the result says whether it is a fit.`,
		Example: a.examples("forecast --for 1h", "forecast "+a.example()+" --for 24h -o json"),
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := forecast.CheckLength(length); err != nil {
				return fmt.Errorf("--for: %w", err)
			}
			options, err := a.inputs().Forecast(cmd.Context(), names)
			if err != nil {
				return err
			}
			options.For = length
			return a.forecast(cmd, options)
		},
	}
	cmd.Flags().DurationVar(&length, "for", 10*time.Minute, "how long to watch, from 1s to 168h")
	a.AddClusterFlags(cmd)
	a.addSandboxFlag(cmd)
	a.addInstallFlags(cmd)
	a.addTableOutputFlag(cmd)
	return cmd
}

func (a *App) forecast(cmd *cobra.Command, options forecast.Options) error {
	options.Progress = func(status forecast.Status) {
		Progress(cmd, "Watched for %s of %s. Events: %d from the quiet source, %d from stock sources.",
			status.Elapsed.Round(time.Second), options.For, status.Events[config.QuietSource], status.Events[config.StockSource])
	}
	Progress(cmd, "Listing what the functions watch. Once that is done, Ctrl-C gives the result so far.")
	result, err := forecast.Sample(cmd.Context(), options)
	if err != nil {
		return err
	}
	return a.printDataOr(cmd, result, func() error { return result.Write(a.screen(cmd)) })
}
