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
	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Installation is some or all of the functions in lull's namespace. Other
// files and programs may have put more there.
type Installation struct {
	Connection
	// File is what lull.yaml asks for, if the user gave one.
	File *config.Install
	// Whole is true if these are all of the namespace's functions, since the user gave no names and no file.
	Whole     bool
	Functions []Member

	// own are this program's functions.
	own []*function.Function
}

// Member is one function of an [Installation], as the cluster has it and as the user wants it.
type Member struct {
	Name string
	Deployed
	// Live is worked out from the cluster.
	Live Setup
	// Wanted is the file's, or else the same as Live.
	Wanted Setup
	// shared holds the choices that its file made for all functions, as far as the cluster shows them.
	shared config.File
}

// Setup is a function with its mode, settings and options.
type Setup struct {
	config.Resolved
	// Invalid is a setting that the function would refuse.
	Invalid error
}

// Err says why the function cannot run, if it cannot.
func (s Setup) Err() error { return cmp.Or(s.Invalid, s.Unset) }

// Discover works an installation out from the cluster, for own functions and any
// other program's. With no names it leaves out those of which there is no trace.
// environment supplies the settings of a function that has no Service.
func Discover(ctx context.Context, c Connection, own []*function.Function, names []string, environment map[string]string) (*Installation, error) {
	selected, whole, err := engine.Select(own, names)
	if err != nil || whole {
		known, err := c.WithExternal(ctx, own)
		if err != nil {
			return nil, err
		}
		selected, whole, err = engine.Select(known, names)
		if err != nil {
			return nil, err
		}
	}
	members, err := bulk.Map(ctx, selected, func(chosen *function.Function) (Member, error) { return c.read(ctx, chosen.Name, own, environment) })
	if err != nil {
		return nil, err
	}
	if whole {
		members = slices.DeleteFunc(members, func(fn Member) bool { return !fn.Exists() })
	}
	return &Installation{Connection: c, Whole: whole, Functions: members, own: own}, nil
}

// Compare reads the cluster's side of the functions that a file selects.
func Compare(ctx context.Context, c Connection, known []*function.Function, file *config.Install) (*Installation, error) {
	members, err := bulk.Map(ctx, file.Selected, func(wanted config.Resolved) (Member, error) {
		fn, err := c.read(ctx, wanted.Name, known, wanted.Variables)
		fn.Wanted = Setup{Resolved: wanted}
		switch {
		case fn.Mode() == "":
			fn.Live.Mode = wanted.Mode
		case slices.Contains(file.Modeless, fn.Name):
			// A file with no mode is from a release with another default, so the installed mode holds.
			fn.Wanted.Mode = fn.Live.Mode
		}
		return fn, err
	})
	if err != nil {
		return nil, err
	}
	return &Installation{Connection: c, File: file, Functions: members, own: known}, nil
}

// read gets each object by name and lists none, since a function's own account, as in its CronJob, may read no others.
func (c Connection) read(ctx context.Context, name string, own []*function.Function, environment map[string]string) (Member, error) {
	deployed, err := c.deployed(ctx, name)
	// A Service that cannot be read may hold other settings.
	if err := cmp.Or(err, deployed.forbidden); err != nil {
		return Member{}, err
	}
	shared := config.Default()
	shared.Namespace, shared.Source = c.Namespace, deployed.source()
	shared.Authentication.Enabled = deployed.Variables()[service.AudienceVariable] != ""
	live := setupOf(name, named(own, name), deployed, environment)
	period, err := c.sweepEvery(ctx, name, deployed)
	if err != nil {
		return Member{}, err
	}
	live.SweepEvery = cmp.Or(period, config.SweepEvery(live.Spec, shared.Source))
	trigger, err := optional(ctx, c, knative.Triggers, record.Name(name))
	if trigger != nil && trigger.Spec.Broker != manifests.OwnBroker {
		shared.Broker = trigger.Spec.Broker
	}
	return Member{Name: name, Deployed: deployed, Live: live, Wanted: live, shared: shared}, err
}

// setupOf works out how a function is set up in the cluster. declared is nil for another
// program's function, whose Spec then comes from its declaration.
func setupOf(name string, declared *function.Function, deployed Deployed, environment map[string]string) Setup {
	var s Setup
	s.Name, s.Options, s.Variables = name, config.DefaultOptions(), environment
	s.Mode = strings.ToLower(cmp.Or(string(deployed.Mode()), strings.TrimSpace(environment[service.ModeVariable]), string(kube.Apply)))
	if deployed.Service != nil {
		s.Variables = deployed.Variables()
		window := cmp.Or(deployed.Service.Spec.Template.Annotations[knative.Window], "60s")
		s.IdleWindow, _ = time.ParseDuration(window) // Knative's webhook has checked it.
	}
	var err error
	switch {
	case declared != nil:
		s.Spec, err = declared.Configure(s.Variables)
	case deployed.Declaration != nil:
		s.Spec, s.Hosted = deployed.Declaration.Spec(), deployed.Declaration.Operator
	}
	s.External = declared == nil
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
		installs = append(installs, fn.asInstalled())
	}
	return installs
}

func (f Member) asInstalled() *config.Install {
	return &config.Install{File: f.shared, Selected: []config.Resolved{f.Live.Resolved}}
}

// Rendered gives the objects of the installs. An object that several of them share is given once.
func Rendered(installs []*config.Install) ([]manifests.Object, error) {
	var objects []manifests.Object
	seen := map[kube.Ref]bool{}
	for _, install := range installs {
		folders, err := manifests.Render(install)
		// Another program's declaration may have been edited by hand, and must not hide the rest.
		// An operator in the file is External too, but the user can mend that error, so it is returned.
		if err != nil && (!install.Selected[0].External || install.Selected[0].Operator != nil) {
			return nil, err
		}
		for _, object := range manifests.Objects(folders...) {
			if ref := manifests.RefOf(object); !seen[ref] {
				seen[ref] = true
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}

// DeadLetters is the namespace's store.
func (in *Installation) DeadLetters() *deadletter.Store {
	return &deadletter.Store{Cluster: in.Cluster, Namespace: in.Namespace}
}

// RequireAny fails if the installation has no function.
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
func (in *Installation) Find(name string) *Member {
	index := slices.Index(in.Names(), name)
	if index < 0 {
		return nil
	}
	return &in.Functions[index]
}

// Others lists the namespace's functions that are not among these.
func (in *Installation) Others(ctx context.Context) ([]string, error) {
	names, err := in.present(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return in.Find(name) != nil }), err
}
