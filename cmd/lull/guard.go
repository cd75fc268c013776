package main

import (
	"errors"

	"github.com/spf13/cobra"

	"lull.dev/lull/functions/workloadguard/guard"
	"lull.dev/lull/internal/command"
	"lull.dev/lull/shared/kube"
)

func guardCommand(a *command.App) *cobra.Command {
	var name, namespace, refresh string
	var allowSecrets bool
	cmd := &cobra.Command{
		Use:   "guard (daemonset/NAME | deployment/NAME)...",
		Short: "Print a WorkloadGuard for live workloads",
		Long: `Print a WorkloadGuard that declares these workloads as they are now. It writes nothing to the cluster.
With --refresh, print a stored guard with its manifests brought up to date.
If a manifest seems to hold a secret, it names the field and prints no guard.`,
		Example: `  lull guard ds/antrea-agent deploy/antrea-controller --name antrea | kubectl apply --server-side -f -
  lull guard --refresh antrea | kubectl apply --server-side --force-conflicts -f -`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"daemonset/", "deployment/"},
			cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := guardSource(cmd, refresh, name, namespace, args)
			if err != nil {
				return err
			}
			config, err := a.RESTConfig(cmd)
			if err != nil {
				return err
			}
			cluster, err := kube.Connect(config, 1)
			if err != nil {
				return err
			}
			draft, err := guard.Export(cmd.Context(), cluster.NewClient(kube.Plan), source, allowSecrets)
			if err != nil {
				return err
			}
			for _, warning := range draft.Warnings {
				command.Progress(cmd, "warning: %s", warning)
			}
			return a.PrintManifest(cmd, draft.Guard)
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "kube-system", "the workloads' namespace")
	cmd.Flags().StringVar(&name, "name", "", "the guard's name (default the first workload's)")
	cmd.Flags().StringVar(&refresh, "refresh", "", "print this `GUARD` with its workloads as they are now")
	cmd.Flags().BoolVar(&allowSecrets, "allow-secrets", false, "print the guard even if it seems to hold a secret")
	a.AddClusterFlags(cmd)
	a.AddOutputFlag(cmd)
	return cmd
}

func guardSource(cmd *cobra.Command, refresh, name, namespace string, args []string) (guard.Source, error) {
	given := cmd.Flags().Changed
	if !given("refresh") {
		return guard.Select(name, namespace, args)
	}
	if len(args) > 0 || given("name") || given("namespace") {
		return nil, errors.New("--refresh takes the workloads and the name from the guard: give it no arguments, --name or -n")
	}
	return guard.Refresh(refresh), guard.CheckName(refresh)
}
