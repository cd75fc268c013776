package inputs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// RESTConfig is the cluster's credentials, once they are known to work.
func (in Inputs) RESTConfig(ctx context.Context) (*rest.Config, error) {
	config, err := in.Kubeconfig.Load()
	if err != nil {
		return nil, err
	}
	return config, kubeconfig.Reach(ctx, config)
}

// Connect connects as the user. fileNamespace is empty if there is no file.
func (in Inputs) Connect(ctx context.Context, fileNamespace string) (installed.Connection, error) {
	connection := installed.Connection{Program: in.Program, ClusterFlags: in.clusterFlags()}
	overrides := map[string]string{}
	if namespace := cmp.Or(in.Namespace, fileNamespace); namespace != "" {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return connection, fmt.Errorf("%.70q cannot be the name of a namespace", namespace)
		}
		overrides[service.NamespaceVariable] = namespace
	}
	process, err := service.FromEnvironmentWith(overrides)
	if err != nil {
		return connection, err
	}
	connection.Config, err = in.RESTConfig(ctx)
	if err != nil {
		return connection, err
	}
	connection.Runtime, err = process.Runtime(connection.Config, in.NewLogger(process.LogLevel))
	return connection, err
}

func (in Inputs) clusterFlags() []string {
	var flags []string
	add := func(flag, value string) {
		if value != "" {
			flags = append(flags, flag, sender.Quote(value))
		}
	}
	add("--kubeconfig", in.Kubeconfig.Path)
	add("--context", in.Kubeconfig.Context)
	add("--as", in.Kubeconfig.As)
	for _, group := range in.Kubeconfig.AsGroups {
		add("--as-group", group)
	}
	return flags
}

// Installation reads what is installed. A file says what should be.
func (in Inputs) Installation(ctx context.Context, names []string, adjust ...func(*config.File)) (*installed.Installation, error) {
	selected, all, err := engine.Select(in.Functions, names)
	if err != nil {
		return nil, err
	}
	if in.File == "" {
		connection, err := in.Connect(ctx, "")
		if err != nil {
			return nil, err
		}
		return installed.Discover(ctx, connection, selected, all, in.Environment)
	}
	wanted, err := in.Install(names, nil, adjust...)
	if err != nil {
		return nil, err
	}
	connection, err := in.Connect(ctx, wanted.Namespace)
	if err != nil {
		return nil, err
	}
	return installed.Compare(ctx, connection, in.Functions, wanted)
}

// Sweep says how to run functions in this process.
type Sweep struct {
	// Installed takes the functions and their settings from the cluster.
	Installed bool
	// Mode, if set, is one that does not write, and replaces each function's own.
	Mode kube.Mode
}

// Engines also returns what was resolved from the file or the environment.
func (in Inputs) Engines(ctx context.Context, names []string, sweep Sweep) (*engine.Set, *config.Install, error) {
	if sweep.Installed {
		installation, err := in.Installation(ctx, names)
		if err != nil {
			return nil, nil, err
		}
		set, err := installation.Engines(ctx)
		return set, &config.Install{}, err
	}
	install, err := in.Runnable(in.NamesOrEnvironment(names))
	if err != nil {
		return nil, nil, err
	}
	connection, err := in.Connect(ctx, install.Namespace)
	if err != nil {
		return nil, nil, err
	}
	connection.Mode = cmp.Or(sweep.Mode, connection.Mode)
	for i := range install.Selected {
		fn := &install.Selected[i]
		deployed, err := connection.Restrain(ctx, fn)
		if err == nil && in.File == "" && fn.Access() == kube.Apply {
			err = in.requireInstalledSettings(*fn, deployed.Variables())
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return install.Engines(connection.Runtime), install, nil
}

// requireInstalledSettings refuses to write by a default where the installed
// function has a setting, which is often what confines it.
func (in Inputs) requireInstalledSettings(fn config.Function, deployed map[string]string) error {
	index := slices.IndexFunc(in.Functions, func(declared *function.Function) bool { return declared.Name == fn.Name })
	var missing []string
	for _, setting := range in.Functions[index].Settings {
		if value := deployed[setting.Variable]; value != "" && value != setting.Default && fn.Variables[setting.Variable] == "" {
			missing = append(missing, setting.Variable)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s is installed with %s, which this sweep would lack: pass --installed or -f", fn.Name, strings.Join(missing, ", "))
	}
	return nil
}
