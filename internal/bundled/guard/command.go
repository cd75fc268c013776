package guard

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/command"
	"lull.dev/lull/shared/kube"
)

// Command is `lull guard`.
func Command(a *command.App) *cobra.Command {
	var name, namespace string
	var allowSecrets bool
	cmd := &cobra.Command{
		Use:   "guard (daemonset/NAME | deployment/NAME)...",
		Short: "Print a WorkloadGuard for live workloads",
		Long: `Print a WorkloadGuard that declares these workloads as they are now. It writes nothing to the cluster.
If a manifest seems to hold a secret, it names the field and prints no guard.`,
		Example:           "  lull guard ds/antrea-agent deploy/antrea-controller --name antrea | kubectl apply --server-side -f -",
		ValidArgsFunction: cobra.FixedCompletions([]string{"daemonset/", "deployment/"}, cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
		RunE: func(cmd *cobra.Command, args []string) error {
			selection, err := Select(name, namespace, args)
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
			draft, err := selection.Draft(cmd.Context(), cluster.NewClient(kube.Always(kube.Plan)))
			if err != nil {
				return err
			}
			if len(draft.Secrets) > 0 && !allowSecrets {
				return fmt.Errorf("a guard would expose what may be secret: move it to a Secret, or pass --allow-secrets: %s", strings.Join(draft.Secrets, ", "))
			}
			for _, field := range draft.Secrets {
				command.Progress(cmd, "warning: %s may be secret, and is in the guard", field)
			}
			for _, warning := range draft.Warnings {
				command.Progress(cmd, "warning: %s", warning)
			}
			return a.PrintManifest(cmd, draft.Guard)
		},
	}
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "kube-system", "the workloads' namespace")
	cmd.Flags().StringVar(&name, "name", "", "the guard's name (default the first workload's)")
	cmd.Flags().BoolVar(&allowSecrets, "allow-secrets", false, "print the guard even if it seems to hold a secret")
	a.AddClusterFlags(cmd)
	a.AddOutputFlag(cmd)
	return cmd
}
