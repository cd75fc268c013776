package command

import (
	"github.com/spf13/cobra"

	"lull.dev/lull/internal/runtime/service"
)

func (a *App) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve [NAME...]",
		Short:   "Serve functions over HTTP",
		Long:    "Serve the named functions, or else those in LULL_FUNCTION. All other settings come from the environment.",
		Example: "  LULL_MODE=plan " + a.name + " serve " + a.example(),
		RunE: func(cmd *cobra.Command, names []string) error {
			settings, err := service.FromEnvironment(names...)
			if err != nil {
				return err
			}
			config, err := a.inputs().Kubeconfig.Load()
			if err != nil {
				return err
			}
			log := service.NewLogger(cmd.ErrOrStderr(), settings.LogLevel)
			svc, err := service.New(cmd.Context(), settings, config, a.functions, log)
			if err != nil {
				return err
			}
			defer svc.Close(cmd.Context())
			listener, err := service.Listen(cmd.Context(), settings.Address)
			if err != nil {
				return err
			}
			log.Info("listening", "address", listener.Addr().String(), "function", settings.Functions, "mode", settings.Mode)
			return service.Serve(cmd.Context(), listener, svc)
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
