package command

import (
	"errors"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/host/sleeper"
	"lull.dev/lull/internal/runtime/service"
)

func (a *App) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [NAME...] [-- COMMAND [ARG...]]",
		Short: "Serve functions over HTTP",
		Long: `Serve the named functions, or else those in LULL_FUNCTION. All other settings come from the environment.
With a COMMAND, the one function is that operator: an event starts it, and it is stopped once it is idle.`,
		Example: "  LULL_MODE=plan " + a.name + " serve " + a.example(),
		RunE: func(cmd *cobra.Command, names []string) error {
			var command []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				if names, command = names[:dash], names[dash:]; len(command) == 0 {
					return errors.New("name the operator's program after --")
				}
			}
			settings, err := service.FromEnvironment(names...)
			if err != nil {
				return err
			}
			config := sleeper.AccountConfig(settings.Environment)
			if config == nil {
				if config, err = a.inputs().Kubeconfig.Load(); err != nil {
					return err
				}
			}
			log := service.NewLogger(cmd.ErrOrStderr(), settings.LogLevel)
			if command != nil {
				return sleeper.Serve(cmd.Context(), settings, config, command, log, cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			svc, err := service.New(cmd.Context(), settings, config, a.functions, log)
			if err != nil {
				return err
			}
			return svc.Run(cmd.Context(), settings, log)
		},
		ValidArgsFunction: a.CompleteFunctions,
	}
	a.AddClusterFlags(cmd)
	return cmd
}

func (a *App) sourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "source [NAME...]",
		Short: "Run the quiet source",
		Long: `Watch for the named functions, or else those in LULL_FUNCTION, or else all, and send an event to K_SINK
when a field that matters changes. It reads the same settings as the functions, and sends their timers too.
With LULL_FUNCTION=declared, as in the manifests, it follows the declarations in LULL_NAMESPACE.`,
		Example: "  K_SINK=http://127.0.0.1:8080 LISTEN_ADDRESS=127.0.0.1:8081 " + a.name + " source " + a.example(),
		RunE: func(cmd *cobra.Command, names []string) error {
			settings, err := service.FromEnvironment(names...)
			if err != nil {
				return err
			}
			config, err := a.RESTConfig(cmd)
			if err != nil {
				return err
			}
			return service.RunSource(cmd.Context(), settings, config, a.functions, service.NewLogger(cmd.ErrOrStderr(), settings.LogLevel))
		},
		ValidArgsFunction: a.CompleteFunctions,
	}
	a.AddClusterFlags(cmd)
	return cmd
}
