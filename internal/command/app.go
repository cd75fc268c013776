package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// App holds the flags that commands share. Only one command runs.
type App struct {
	name        string
	functions   []*function.Function
	environment map[string]string
	version     string
	// ctx is the running command's.
	ctx context.Context

	kubeconfig, context, namespace, file string
	output                               format
	asInstalled                          bool
}

// example is the function that help's examples name.
func (a *App) example() string { return a.functions[0].Name }

// examples lays out help's examples. Each line is a command less the program's name.
func (a *App) examples(lines ...string) string {
	prefix := "  " + a.name + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

// AddClusterFlags adds the flags that [App.RESTConfig] reads.
func (a *App) AddClusterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.kubeconfig, "kubeconfig", "", "the kubeconfig file to use")
	cmd.Flags().StringVar(&a.context, "context", "", "the kubeconfig context to use")
}

// addInstallFlags also makes the arguments complete as names of functions.
func (a *App) addInstallFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.file, "file", "f", "", "lull.yaml, or - for standard input")
	cmd.Flags().StringVarP(&a.namespace, "namespace", "n", "", "lull's namespace (default lull-system)")
	cmd.ValidArgsFunction = a.CompleteFunctions
}

// CompleteFunctions completes an argument as the name of a function.
func (a *App) CompleteFunctions(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, fn := range a.functions {
		names = append(names, cobra.CompletionWithDesc(fn.Name, fn.Summary))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// oneFunction reads the value of --function. It gives "" for all.
func (a *App) oneFunction(name string) (string, error) {
	switch selected, all, err := engine.Select(a.functions, []string{name}); {
	case err != nil || all:
		return "", err
	case len(selected) > 1:
		return "", errors.New("--function takes one name")
	default:
		return selected[0].Name, nil
	}
}

// install resolves -f. With no file, the settings come from environment, whose
// LULL_MODE=plan holds either way.
func (a *App) install(names []string, environment map[string]string, adjust ...func(*config.File)) (*config.Install, error) {
	settings, err := service.ReadSettings(environment)
	file := config.Default()
	file.Namespace = settings.Namespace
	if err == nil && a.file != "" {
		environment = nil
		file, err = config.Read(a.file)
	}
	if err != nil {
		return nil, err
	}
	if settings.Mode == kube.Plan {
		file.PlanOnly()
	}
	file.Namespace = cmp.Or(a.namespace, file.Namespace)
	for _, edit := range adjust {
		edit(&file)
	}
	install, err := file.Resolve(a.functions, names, environment)
	if err != nil && a.file != "" {
		return nil, fmt.Errorf("%s: %w", a.file, err)
	}
	return install, err
}

// runnable is install for a command that runs the functions.
func (a *App) runnable(names []string) (*config.Install, error) {
	install, err := a.install(names, a.environment)
	if err != nil {
		return nil, err
	}
	for _, fn := range install.Selected {
		if fn.Unset != nil {
			return nil, fmt.Errorf("%w, in the environment or in lull.yaml", fn.Unset)
		}
	}
	return install, nil
}

func reportSkipped(cmd *cobra.Command, install *config.Install) {
	for _, fn := range install.Skipped {
		Progress(cmd, "skipped %v", fn.Unset)
	}
}

// RESTConfig is the cluster's credentials, once they are known to work.
func (a *App) RESTConfig(cmd *cobra.Command) (*rest.Config, error) {
	config, err := kubeconfig.Load(a.kubeconfig, a.context)
	if err != nil {
		return nil, err
	}
	return config, kubeconfig.Reach(cmd.Context(), config)
}

// runtime connects as the user, and logs in plain lines.
func (a *App) runtime(cmd *cobra.Command, namespace string) (engine.Runtime, error) {
	environment := maps.Clone(a.environment)
	if namespace = cmp.Or(a.namespace, namespace); namespace != "" {
		environment[service.NamespaceVariable] = namespace
	}
	settings, err := service.ReadSettings(environment)
	if err != nil {
		return engine.Runtime{}, err
	}
	config, err := a.RESTConfig(cmd)
	if err != nil {
		return engine.Runtime{}, err
	}
	log := slog.New(plainHandler{cmd: cmd, level: settings.LogLevel})
	klog.SetSlogLogger(log)
	return settings.Runtime(config, log)
}

// engines runs functions in this process.
func (a *App) engines(cmd *cobra.Command, names []string) (*engine.Set, error) {
	if a.asInstalled {
		site, err := a.site(cmd, names)
		if err != nil {
			return nil, err
		}
		return site.Engines()
	}
	install, err := a.runnable(a.namesOrEnvironment(names))
	if err != nil {
		return nil, err
	}
	runtime, err := a.runtime(cmd, install.Namespace)
	if err != nil {
		return nil, err
	}
	reportSkipped(cmd, install)
	return install.Engines(runtime), nil
}

// site reads what is installed. With -f, the file says what should be.
func (a *App) site(cmd *cobra.Command, names []string) (*installed.Site, error) {
	var wanted *config.Install
	selected, all, err := engine.Select(a.functions, names)
	namespace := ""
	if err == nil && a.file != "" {
		if wanted, err = a.install(names, nil); err == nil {
			namespace = wanted.Namespace
		}
	}
	if err != nil {
		return nil, err
	}
	runtime, err := a.runtime(cmd, namespace)
	if err != nil {
		return nil, err
	}
	if wanted != nil {
		return installed.Compare(cmd.Context(), runtime, wanted)
	}
	return installed.Discover(cmd.Context(), runtime, selected, all, a.environment)
}

// namesOrEnvironment falls back on LULL_FUNCTION when nothing else chooses.
func (a *App) namesOrEnvironment(names []string) []string {
	if len(names) == 0 && a.file == "" {
		return []string{a.environment[service.FunctionVariable]}
	}
	return names
}
