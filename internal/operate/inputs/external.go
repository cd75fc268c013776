package inputs

import (
	"context"
	"fmt"
	"slices"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

// connectFor connects in order to act on the named functions. If that fails and
// the program lacks one of them, a slip in its name is the likelier cause.
func (in Inputs) connectFor(ctx context.Context, names []string, fileNamespace string) (installed.Connection, error) {
	connection, err := in.Connect(ctx, fileNamespace)
	if err == nil {
		return connection, nil
	}
	if _, _, unknown := engine.Select(in.Functions, names); unknown != nil {
		return connection, fmt.Errorf("%w; another program's could not be looked for: %w", unknown, err)
	}
	return connection, err
}

// withDeclared adds the functions that other programs have declared in the
// cluster. They can be configured, and cannot be run.
func (in Inputs) withDeclared(ctx context.Context, names ...string) ([]*function.Function, error) {
	connection, err := in.connectFor(ctx, names, "")
	if err != nil {
		return nil, err
	}
	valid, invalid, err := declaration.List(ctx, connection.Cluster, connection.Namespace)
	if err != nil {
		return nil, fmt.Errorf("look for other programs' functions: %w", err)
	}
	known := slices.Clone(in.Functions)
	for _, d := range valid {
		if !hasName(known, d.Name) && service.CheckName(d.Name) == nil {
			known = append(known, d.Function())
		}
	}
	for _, bad := range invalid {
		if slices.Contains(names, bad.Function) && !hasName(known, bad.Function) {
			return nil, bad
		}
	}
	return known, nil
}

func hasName(functions []*function.Function, name string) bool {
	return slices.ContainsFunc(functions, func(fn *function.Function) bool { return fn.Name == name })
}

// Addressees gives the functions that an event could reach: the named one, or all if name is empty.
// They are the file's, or else the program's. It asks the cluster about any other function, and for
// an operator's watches if the event is about an object. It then also gives operators' namespaces, by name.
func (in Inputs) Addressees(ctx context.Context, name string, aboutObject bool) (_ []*function.Function, namespaces map[string]string, _ error) {
	if in.File == "" && (name == "" || hasName(in.Functions, name)) {
		return in.Functions, nil, nil
	}
	if in.File != "" {
		install, err := in.WithoutEnvironment().Install([]string{name})
		if err != nil {
			return nil, nil, err
		}
		var known []*function.Function
		for _, fn := range install.Selected {
			known = append(known, declaration.Of(fn.Name, fn.Summary, fn.Spec).Function())
		}
		if name == "" || !aboutObject || install.Selected[0].Hosted == nil {
			return known, nil, nil
		}
	}
	installation, err := in.Installation(ctx, []string{name})
	if err != nil {
		return nil, nil, err
	}
	fn := installation.Functions[0]
	switch {
	case fn.BadDeclaration != nil:
		return nil, nil, fn.BadDeclaration
	case aboutObject && fn.Wanted.Hosted != nil && len(fn.LearntWatches()) == 0:
		return nil, nil, fmt.Errorf("what %s watches is learnt when it runs, and is not known now: send it a sweep", name)
	}
	declared := declaration.Declaration{Name: name, Watches: slices.Concat(fn.Live.Spec.Watches, fn.LearntWatches())}
	return []*function.Function{declared.Function()}, installation.OperatorNamespaces(), nil
}

// OperatorNamespaces gives, by name, where the Services of the operators in file are.
func (in Inputs) OperatorNamespaces(file config.File) (map[string]string, error) {
	var names []string
	for name, options := range file.Functions {
		if options.Operator != nil && len(options.Operator.Manifests) > 0 {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	in.ModeOptional = true
	install, err := in.WithoutEnvironment().Install(names)
	if err != nil {
		return nil, err
	}
	namespaces := map[string]string{}
	for _, fn := range install.Selected {
		namespaces[fn.Name] = fn.Hosted.Namespace
	}
	return namespaces, nil
}
