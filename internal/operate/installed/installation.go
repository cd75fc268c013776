package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Installation is some or all of the functions in lull's namespace. Other
// files and programs may have put more there.
type Installation struct {
	Connection
	// File is what lull.yaml asks for, if the user gave one.
	File *config.Install
	// Whole is true if neither names nor a file chose the functions.
	Whole     bool
	Functions []Function
}

// Function is one function, as the cluster has it and as the user wants it.
type Function struct {
	Name string
	Deployed
	// Live is worked out from the cluster.
	Live Setup
	// Wanted is the file's, or else the same as Live.
	Wanted Setup
}

// Setup is a function with the choices made for it.
type Setup struct {
	config.Function
	// Shared holds the choices that a file makes for all its functions.
	Shared config.File
	// Invalid is a setting that the function would refuse.
	Invalid error
}

// Err says why the function cannot run, if it cannot.
func (s Setup) Err() error { return cmp.Or(s.Invalid, s.Unset) }

// Discover works an installation out from the cluster. With whole it leaves out
// functions of which there is no trace. environment supplies the settings of a
// function that has no Service.
func Discover(ctx context.Context, c Connection, functions []*function.Function, whole bool, environment map[string]string) (*Installation, error) {
	in := &Installation{Connection: c, Whole: whole}
	for _, declared := range functions {
		fn, err := c.read(ctx, declared, environment)
		if err != nil {
			return nil, err
		}
		if fn.Exists() || !whole {
			in.Functions = append(in.Functions, fn)
		}
	}
	return in, nil
}

// Compare reads the cluster's side of the functions that a file selects.
func Compare(ctx context.Context, c Connection, known []*function.Function, file *config.Install) (*Installation, error) {
	in := &Installation{Connection: c, File: file}
	for _, wanted := range file.Selected {
		index := slices.IndexFunc(known, func(declared *function.Function) bool { return declared.Name == wanted.Name })
		fn, err := c.read(ctx, known[index], wanted.Variables)
		if err != nil {
			return nil, err
		}
		if fn.Mode() == "" {
			fn.Live.Mode = wanted.Mode
		}
		fn.Wanted = Setup{Function: wanted, Shared: file.File}
		in.Functions = append(in.Functions, fn)
	}
	return in, nil
}

func (c Connection) read(ctx context.Context, declared *function.Function, environment map[string]string) (Function, error) {
	deployed, err := c.deployed(ctx, declared.Name)
	// A Service that cannot be read may hold other settings.
	if err := cmp.Or(err, deployed.forbidden); err != nil {
		return Function{}, err
	}
	live := setupOf(declared, deployed, environment)
	live.Shared.Namespace = c.Namespace
	live.Shared.Source, err = c.source(ctx, declared.Name, deployed)
	if err != nil {
		return Function{}, err
	}
	period, err := c.sweepEvery(ctx, declared.Name, deployed)
	if err != nil {
		return Function{}, err
	}
	live.SweepEvery = cmp.Or(period, config.SweepEvery(live.Spec, live.Shared.Source))
	trigger, err := optional(ctx, c, knative.Triggers, record.Name(declared.Name))
	if trigger != nil && trigger.Spec.Broker != manifests.OwnBroker {
		live.Shared.Broker = trigger.Spec.Broker
	}
	return Function{Name: declared.Name, Deployed: deployed, Live: live, Wanted: live}, err
}

func setupOf(declared *function.Function, deployed Deployed, environment map[string]string) Setup {
	s := Setup{Shared: config.Default()}
	s.Name, s.Options, s.Variables = declared.Name, config.DefaultOptions(), environment
	s.Mode = strings.ToLower(cmp.Or(string(deployed.Mode()), strings.TrimSpace(environment[service.ModeVariable]), string(kube.Apply)))
	if deployed.Service != nil {
		s.Variables = deployed.Variables()
		window := cmp.Or(deployed.Service.Spec.Template.Annotations[knative.Window], "60s")
		s.IdleWindow, _ = time.ParseDuration(window) // Knative's webhook has checked it.
		s.Shared.Authentication.Enabled = s.Variables[service.AudienceVariable] != ""
	}
	var err error
	s.Spec, err = declared.Configure(s.Variables)
	switch {
	case s.Access() != kube.Apply && s.Access() != kube.Plan:
		s.Invalid = fmt.Errorf("%s: %s is %.60q", s.Name, service.ModeVariable, s.Mode)
	case function.IsUnset(err):
		s.Unset = err
	default:
		s.Invalid = err
	}
	return s
}

// Installs are what to render in order to get the wanted objects. With no file
// there is one for each function, since each may have come from another file.
func (in *Installation) Installs() []*config.Install {
	if in.File != nil {
		return []*config.Install{in.File}
	}
	var installs []*config.Install
	for _, fn := range in.Functions {
		installs = append(installs, &config.Install{File: fn.Live.Shared, Selected: []config.Function{fn.Live.Function}})
	}
	return installs
}

// DeadLetters is the namespace's store.
func (in *Installation) DeadLetters() *deadletter.Store {
	return &deadletter.Store{Cluster: in.Cluster, Namespace: in.Namespace}
}

// RequireAny fails if there is no function to speak of.
func (in *Installation) RequireAny(ctx context.Context) error {
	if len(in.Functions) == 0 {
		return in.nothingInstalled(ctx)
	}
	return nil
}

// Names lists the functions.
func (in *Installation) Names() []string {
	var names []string
	for _, fn := range in.Functions {
		names = append(names, fn.Name)
	}
	return names
}

// Find returns a function by name, or nil.
func (in *Installation) Find(name string) *Function {
	index := slices.Index(in.Names(), name)
	if index < 0 {
		return nil
	}
	return &in.Functions[index]
}

// Others lists the namespace's functions that are not among these.
func (in *Installation) Others(ctx context.Context) ([]string, error) {
	var others []string
	// Every function has one of these at least, and nothing that is shared has.
	for kind, selector := range map[kube.Kind]string{
		kube.Leases.Kind:      ownLabel,
		knative.Triggers.Kind: ownLabel,
		kube.ConfigMaps.Kind:  ownLabel + "," + declaration.Label,
	} {
		objects, err := anyKind{Kind: kind}.List(ctx, in.Reader(), kube.Query{Namespace: in.Namespace, Labels: selector})
		if err != nil && !kube.IsMissingKind(err) {
			return nil, err
		}
		for _, object := range objects {
			if name := object.Labels[record.NameLabel]; name != "" && in.Find(name) == nil {
				others = append(others, name)
			}
		}
	}
	slices.Sort(others)
	return slices.Compact(others), nil
}
