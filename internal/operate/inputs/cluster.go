package inputs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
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
	connection := installed.Connection{CommandName: in.CommandName, ClusterFlags: in.clusterFlags(), Limits: in.Limits, Progress: in.Progress}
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
	connection.Config, err = in.Kubeconfig.Load()
	if err != nil {
		return connection, err
	}
	connection.Concurrency = process.Concurrency
	connection.Runtime, err = process.Runtime(connection.Config, in.NewLogger(process.LogLevel))
	if err != nil {
		return connection, err
	}
	// This also sets the runtime's clock.
	return connection, kubeconfig.Reach(ctx, connection.Config)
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
func (in Inputs) Installation(ctx context.Context, names []string) (*installed.Installation, error) {
	if in.File == "" {
		connection, err := in.connectFor(ctx, names, "")
		if err != nil {
			return nil, err
		}
		return installed.Discover(ctx, connection, in.Functions, names, in.Environment)
	}
	wanted, err := in.WithoutEnvironment().Install(names)
	if err != nil {
		return nil, err
	}
	connection, err := in.Connect(ctx, wanted.Namespace)
	if err != nil {
		return nil, err
	}
	return installed.Compare(ctx, connection, in.Functions, wanted)
}

// Selection is functions that are chosen by name alone.
type Selection struct {
	installed.Connection
	Names []string
	// All is true if the user named none in particular.
	All bool
	// Unlisted says why All may have missed other programs' functions.
	Unlisted error
}

// Select checks no setting, so that a wrong one cannot stand in the way of a
// pause. All means the file's functions, or else those of every program.
func (in Inputs) Select(ctx context.Context, names []string) (Selection, error) {
	var s Selection
	file, err := in.written()
	if err != nil {
		return s, err
	}
	namespace := ""
	if in.File != "" {
		namespace = file.Namespace
	}
	listed := slices.Sorted(maps.Keys(file.Functions))
	in.Functions = slices.Clone(in.Functions)
	for _, name := range listed {
		if !hasName(in.Functions, name) && service.CheckName(name) == nil {
			in.Functions = append(in.Functions, &function.Function{Name: name})
		}
	}
	s.Connection, err = in.connectFor(ctx, names, namespace)
	if err != nil {
		return s, err
	}
	s.All = MeansAll(names)
	if s.All && in.File != "" {
		names = listed
	}
	functions, _, err := engine.Select(in.Functions, names)
	if err != nil || (s.All && in.File == "") {
		known, unlisted := s.WithExternal(ctx, in.Functions)
		functions, _, err = engine.Select(known, names)
		if s.All {
			s.Unlisted = unlisted
		}
	}
	for _, fn := range functions {
		s.Names = append(s.Names, fn.Name)
	}
	return s, err
}
