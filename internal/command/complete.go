package command

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// completionTimeout is how long a press of Tab waits for the cluster. Without an answer, it offers what it knows.
const completionTimeout = 2 * time.Second

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// completeFlags completes each flag by its name, in whichever command has it.
func (a *App) completeFlags(root *cobra.Command) {
	completions := map[string]cobra.CompletionFunc{
		"action":    oneOf(string(function.Add), string(function.Update), string(function.Delete)),
		"mode":      oneOf(string(kube.Plan), string(kube.Apply)),
		"source":    oneOf(config.QuietSource, config.StockSource),
		"function":  a.CompleteFunctions,
		"kind":      a.completeKinds,
		"namespace": a.completeNamespaces,
		"context":   a.completeContexts,
	}
	for _, cmd := range root.Commands() {
		for name, complete := range completions {
			if cmd.Flags().Lookup(name) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
			}
		}
	}
}

// ask reads the cluster for a command that uses one. The shell would show any error in the middle of the line.
func (a *App) ask(cmd *cobra.Command, read func(context.Context, installed.Connection)) {
	// `up` has a cluster of its own unless it is told otherwise.
	if cmd.Flags().Lookup("kubeconfig") == nil || (cmd.Name() == "up" && a.kubeconfig == "" && a.context == "") {
		return
	}
	cmd.SetErr(io.Discard)
	a.running = cmd
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	if connection, err := a.inputs().Connect(ctx, ""); err == nil {
		read(ctx, connection)
	}
}

// CompleteFunctions completes the name of one of this program's functions, or of an installed one.
func (a *App) CompleteFunctions(cmd *cobra.Command, given []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	summaries := map[string]string{}
	a.ask(cmd, func(ctx context.Context, c installed.Connection) {
		declared, _, _ := declaration.List(ctx, c.Cluster, c.Namespace)
		for _, d := range declared {
			summaries[d.Name] = "Installed in " + c.Namespace
		}
	})
	for _, fn := range a.functions {
		summaries[fn.Name] = fn.Summary
	}
	for _, name := range slices.Sorted(maps.Keys(summaries)) {
		if !slices.Contains(given, name) {
			names = append(names, cobra.CompletionWithDesc(name, summaries[name]))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeKinds completes a kind that one of this program's functions watches.
func (a *App) completeKinds(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	kinds := []string{"sweep"}
	for _, fn := range a.functions {
		spec, _ := fn.Configure(a.environment) // With a wrong setting it has no watches to offer.
		for _, watch := range spec.Watches {
			kinds = append(kinds, strings.ToLower(watch.Kind.Name))
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), cobra.ShellCompDirectiveNoFileComp
}

func (a *App) completeNamespaces(cmd *cobra.Command, _ []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	a.ask(cmd, func(ctx context.Context, c installed.Connection) {
		_ = kube.Namespaces.Metadata().Each(ctx, c.Reader(), kube.Query{}, func(namespace *metav1.PartialObjectMetadata) {
			names = append(names, namespace.Name)
		})
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *App) completeContexts(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = a.kubeconfig, nil
	loaded, err := rules.Load()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(loaded.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
