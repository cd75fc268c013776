package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/operate/external"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

func (a *App) upCommand() *cobra.Command {
	session := runner.Session{Options: runner.Options{Logs: io.Discard}}
	var stock, verbose, watch bool
	var binaries []string
	cmd := &cobra.Command{
		Use:   "up [NAME...]",
		Short: "Run functions on this machine, waking and sleeping as on Knative",
		Long: `Act out the manifests on this machine until Ctrl-C, with each function as a child process under its own ServiceAccount.
It starts a control plane of its own, on which functions apply. Only with --kubeconfig or --context does it use, and install RBAC in,
another cluster, and there they only plan. A file or --mode decides otherwise.
It refuses to change an existing install, or to apply beside one that applies: for a trial, choose another namespace with -n.
For a function it reads no Secret and mounts no CA bundle: export those variables.
An operator runs from operator.binary, or else from its image, in a sandbox that acts as its pod and reaches only the cluster.
Its own manifests are applied only on the control plane that up starts.`,
		Example: a.examples("up "+a.example(), "up "+a.example()+" --with ../other/bin/other"),
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			switch file := a.inputs().File; {
			case session.Idle < 0:
				return errors.New("--idle cannot be negative")
			case session.Rollout <= 0:
				return errors.New("--rollout must be a time such as 3s")
			case watch && (file == "" || file == "-"):
				return errors.New("--watch needs a file: add -f lull.yaml")
			case watch:
				session.Watch = file
			}
			ownCluster := a.kubeconfig == "" && a.context == ""
			if ownCluster && (a.as != "" || len(a.asGroups) > 0) {
				return errors.New("--as is for another cluster: add --kubeconfig or --context")
			}
			if err := cmp.Or(requireValues(cmd, "mode"), a.overrides.Check()); err != nil {
				return err
			}
			if !ownCluster && a.file == "" {
				a.overrides.Mode = cmp.Or(a.overrides.Mode, config.Default().Mode)
			}
			if stock {
				a.overrides.Source = config.StockSource
			}
			var known []*function.Function
			session.Reload = func(ctx context.Context) (install *config.Install, err error) {
				in := a.inputs()
				install, known, err = in.WithPrograms(ctx, binaries, in.NamesOrEnvironment(names))
				return install, err
			}
			session.Install, err = session.Reload(cmd.Context())
			if err != nil {
				return err
			}
			if !ownCluster {
				session.Config, err = a.RESTConfig(cmd)
				if err != nil {
					return err
				}
			}
			if verbose {
				session.Logs = cmd.ErrOrStderr()
			}
			session.Kubeconfig, session.Inherited = a.kubeconfig, runner.Inheritable(a.environment, known)
			session.Out, session.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			session.Started = func() { reportSkipped(cmd, session.Install) }
			return session.Run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&session.Address, "listen", "127.0.0.1:8080", "the loopback address of the Broker and the functions")
	cmd.Flags().StringArrayVar(&binaries, "with", nil, "also run this program's functions, all of them unless some are named; can be repeated")
	cmd.Flags().BoolVar(&stock, "stock-source", false, "send what ApiServerSources would: every update, and nothing after a list")
	cmd.Flags().DurationVar(&session.Idle, "idle", 0, "sleep after this long, in place of each function's idleWindow")
	cmd.Flags().BoolVar(&watch, "watch", false, "apply the file again whenever it is saved, to rehearse a cut-over")
	cmd.Flags().DurationVar(&session.Rollout, "rollout", runner.DefaultRollout,
		"how long a new revision waits for its events, which meanwhile go to the old one or are dropped")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "show the functions' and the source's logs")
	cmd.Flags().BoolVar(&session.AllowNetwork, "allow-network", false, "let an operator reach more than the cluster; those calls are then real")
	a.addModeFlag(cmd)
	a.addSimulations(cmd, &session)
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	return cmd
}

// catalogCommand is what another program's `up --with` runs.
func (a *App) catalogCommand() *cobra.Command {
	return &cobra.Command{
		Use:    external.CatalogCommand,
		Short:  "Print the functions as data, with the settings in the environment",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := declaration.Catalog(a.functions, a.environment)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}

// controlPlaneCommand lets make show the first build's progress, which a test
// binary's output would hide.
func controlPlaneCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "control-plane",
		Short:  "Download or build kube-apiserver and etcd if need be, and print their folder",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := controlplane.Binaries(cmd.Context(), cmd.ErrOrStderr())
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return err
		},
	}
}
