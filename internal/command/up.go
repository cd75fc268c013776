package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/controlplane"
	"lull.dev/lull/internal/local/runner"
)

func (a *App) upCommand() *cobra.Command {
	options := runner.Options{Logs: io.Discard}
	var verbose bool
	cmd := &cobra.Command{
		Use:   "up [NAME...]",
		Short: "Run functions on this machine, waking and sleeping as on Knative",
		Long: `Act out the manifests on this machine until Ctrl-C, with each function as a child process under its own ServiceAccount.
It starts a control plane of its own. Only with --kubeconfig or --context does it use, and install RBAC in, another cluster.`,
		Example: "  lull up podstatus",
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if options.Idle < 0 {
				return errors.New("--idle cannot be negative")
			}
			if options.Install, err = a.runnable(a.namesOrEnvironment(names)); err != nil {
				return err
			}
			if verbose {
				options.Logs = cmd.ErrOrStderr()
			}
			return a.up(cmd, options)
		},
	}
	cmd.Flags().StringVar(&options.Address, "listen", "127.0.0.1:8080", "the loopback address of the Broker and the functions")
	cmd.Flags().BoolVar(&options.Stock, "stock-source", false, "send what ApiServerSources would: every update, and nothing after a list")
	cmd.Flags().DurationVar(&options.Idle, "idle", 0, "sleep after this long, in place of each function's idleWindow")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "show the functions' and the source's logs")
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	return cmd
}

func (a *App) up(cmd *cobra.Command, options runner.Options) (err error) {
	kubeconfigPath := a.kubeconfig
	if a.kubeconfig != "" || a.context != "" {
		if options.Config, err = a.RESTConfig(cmd); err != nil {
			return err
		}
	} else {
		plane, err := runner.StartCluster(cmd.Context(), cmd.ErrOrStderr(), options.Install)
		if err != nil {
			return err
		}
		defer plane.Stop()
		options.Config, kubeconfigPath = plane.Config, plane.Kubeconfig
	}
	if options.Executable, err = os.Executable(); err != nil {
		return err
	}
	options.Inherited = runner.Inheritable(a.environment, a.functions)
	// Held until the addresses are printed, which the first sweep would outrun.
	var printing sync.Mutex
	printing.Lock()
	options.Report = func(component, text string) {
		printing.Lock()
		defer printing.Unlock()
		fmt.Fprintf(cmd.OutOrStdout(), "%s  %-13s  %s\n", time.Now().Format("15:04:05.000"), component, text)
	}
	running, err := runner.Start(cmd.Context(), options)
	if err == nil {
		defer running.Stop()
		reportSkipped(cmd, options.Install)
		printAddresses(cmd.OutOrStdout(), running, kubeconfigPath, options.Install)
	}
	if printing.Unlock(); err == nil {
		<-cmd.Context().Done()
	}
	return err
}

func printAddresses(out io.Writer, running *runner.Runner, kubeconfigPath string, install *config.Install) {
	if kubeconfigPath != "" {
		fmt.Fprintf(out, "%-14s %s\n", "kubeconfig", kubeconfigPath)
	}
	fmt.Fprintf(out, "%-14s %s/\n", "broker", running.URL)
	for _, fn := range install.Selected {
		fmt.Fprintf(out, "%-14s %s\n", fn.Name, running.ServiceURL(fn.Name))
	}
	fmt.Fprintln(out, "Ready. Ctrl-C stops everything.")
}

// controlPlaneCommand lets make show the first build's progress, which a test
// binary's output would hide.
func controlPlaneCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "control-plane",
		Short:  "Build kube-apiserver and etcd if need be, and print their folder",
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
