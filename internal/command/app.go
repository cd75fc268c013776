package command

import (
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/shared/function"
)

// App holds the flags that commands share. Only one command runs.
type App struct {
	name, version string
	functions     []*function.Function
	simulations   []runner.Simulation
	environment   map[string]string
	running       *cobra.Command

	kubeconfig, context, as string
	asGroups                []string
	namespace, file         string
	overrides               config.Overrides
	output                  format
	wide                    bool
	limits                  preview.Limits
}

// modeOptional is the annotation of a command that only looks, or only stops something.
const modeOptional = "modeOptional"

// withModeOptional lets a command open a file that gives a function no mode.
func withModeOptional(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{modeOptional: "true"}
	return cmd
}

// begin runs before every command.
func (a *App) begin(cmd *cobra.Command, _ []string) error {
	a.running = cmd
	// An unset shell variable must not turn a plan-mode file into the defaults.
	if cmd.Flags().Changed("file") {
		return requireValues(cmd, "file")
	}
	return nil
}

// refuseBlankNames keeps an unset shell variable from meaning all functions.
func refuseBlankNames(_ *cobra.Command, names []string) error {
	if len(names) > 0 && strings.Trim(strings.Join(names, ""), ", \t\r\n") == "" {
		return errors.New("the function's name is empty")
	}
	return nil
}

// example is the function that help's examples name.
func (a *App) example() string { return a.functions[0].Name }

// examples lays out help's examples. Each line is a command without the program's name.
func (a *App) examples(lines ...string) string {
	prefix := "  " + a.name + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

// AddClusterFlags adds the flags that [App.RESTConfig] reads.
func (a *App) AddClusterFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.kubeconfig, "kubeconfig", "", "the kubeconfig file to use")
	cmd.Flags().StringVar(&a.context, "context", "", "the kubeconfig context to use")
	cmd.Flags().StringVar(&a.as, "as", "", "the user or service account to impersonate")
	cmd.Flags().StringArrayVar(&a.asGroups, "as-group", nil, "a group to impersonate, with --as; can be repeated")
}

// addInstallFlags also makes the arguments complete as names of functions.
func (a *App) addInstallFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.file, "file", "f", "", "lull.yaml, or - for standard input")
	cmd.Flags().StringVarP(&a.namespace, "namespace", "n", "", "lull's namespace (default lull-system)")
	cmd.ValidArgsFunction = a.CompleteFunctions
}

// inputs hands over the shared flags, once they are parsed.
func (a *App) inputs() inputs.Inputs {
	limits := a.limits
	if a.kubeconfig != "" {
		limits.Hide = []string{a.kubeconfig}
	}
	return inputs.Inputs{
		Limits: limits, Progress: a.running.ErrOrStderr(),
		CommandName: a.name, Functions: a.functions, Environment: a.environment, Namespace: a.namespace, File: a.file,
		Overrides: a.overrides, ModeOptional: a.running.Annotations[modeOptional] != "",
		Kubeconfig: kubeconfig.Options{Path: a.kubeconfig, Context: a.context, As: a.as, AsGroups: a.asGroups},
		ReadFile: sync.OnceValues(func() (config.File, error) {
			return interruptibly(a.running.Context(), func() (config.File, error) { return config.Read(a.file) })
		}),
		NewLogger: func(level slog.Level) *slog.Logger {
			log := slog.New(plainHandler{cmd: a.running, level: level})
			klog.SetSlogLogger(log)
			return log
		},
	}
}

// RESTConfig is the cluster's credentials, once they are known to work.
func (a *App) RESTConfig(cmd *cobra.Command) (*rest.Config, error) {
	return a.inputs().RESTConfig(cmd.Context())
}

func reportSkipped(cmd *cobra.Command, install *config.Install) {
	for _, fn := range install.Skipped {
		Progress(cmd, "skipped %v", fn.Unset)
	}
	if len(install.Omitted) > 0 {
		Progress(cmd, "left out %s, which the file does not list under functions", strings.Join(install.Omitted, ", "))
	}
}
