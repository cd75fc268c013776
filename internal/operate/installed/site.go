// Package installed reads what lull has in a cluster. It never calls a
// function, so it works while all are at zero.
package installed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// ServiceAccounts is a kind that only commands read.
var ServiceAccounts = kube.Resource[corev1.ServiceAccount]{Kind: kube.Kind{Version: "v1", Name: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true}}

// Site is lull's namespace in one cluster.
type Site struct {
	engine.Runtime
	// Install is what lull.yaml says, or else what the cluster suggests.
	Install  *config.Install
	FromFile bool
	// Functions are in the order of Install.Selected.
	Functions []Function
}

// Function is one function, and what the cluster holds of it.
type Function struct {
	config.Function
	Record record.Stored
	// Service is nil without Knative, as under `lull up`.
	Service *knative.Service
	// Invalid is a setting of the Service that the function would refuse.
	Invalid error
}

// Reader is a client that cannot write.
func (s *Site) Reader() *kube.Client { return s.Cluster.NewClient(kube.Always(kube.Plan)) }

// DeadLetters is the site's store.
func (s *Site) DeadLetters() *deadletter.Store {
	return &deadletter.Store{Cluster: s.Cluster, Namespace: s.Namespace}
}

// Compare reads the cluster's side of the functions that a file selects.
func Compare(ctx context.Context, runtime engine.Runtime, wanted *config.Install) (*Site, error) {
	site := &Site{Runtime: runtime, Install: wanted, FromFile: true}
	for _, configured := range wanted.Selected {
		fn, err := site.read(ctx, configured.Name)
		if err != nil {
			return nil, err
		}
		fn.Function = configured
		site.Functions = append(site.Functions, fn)
	}
	return site, nil
}

// Discover works an install out from the cluster. With onlyPresent it leaves
// out functions of which there is no trace. environment supplies the settings
// of a function that has no Service.
func Discover(ctx context.Context, runtime engine.Runtime, functions []*function.Function, onlyPresent bool, environment map[string]string) (*Site, error) {
	site := &Site{Runtime: runtime, Install: &config.Install{File: config.Default(), Everything: onlyPresent}}
	site.Install.Namespace = runtime.Namespace
	if err := site.Include(ctx, functions, onlyPresent, environment); err != nil {
		return nil, err
	}
	site.Install.Watched = site.Install.Selected
	quietAccount, err := optional(ctx, site, ServiceAccounts, record.Name(manifests.QuietSource))
	if quietAccount != nil {
		site.Install.Source = config.QuietSource
	}
	return site, err
}

// Include adds those of functions that the site lacks, as [Discover] finds them.
func (s *Site) Include(ctx context.Context, functions []*function.Function, onlyPresent bool, environment map[string]string) error {
	for _, declared := range functions {
		if s.Find(declared.Name) != nil {
			continue
		}
		fn, err := s.read(ctx, declared.Name)
		if err == nil && (!onlyPresent || fn.Record.Lease != nil || fn.Service != nil) {
			err = s.add(ctx, declared, fn, environment)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Site) read(ctx context.Context, name string) (fn Function, err error) {
	fn.Name = name
	if fn.Record, err = record.Read(ctx, s.Cluster, s.Namespace, name); err != nil {
		return fn, err
	}
	// Not optional: a Service that cannot be read may hold other settings.
	if fn.Service, err = knative.Services.Get(ctx, s.Reader(), s.Namespace, name); kube.IsMissingKind(err) {
		return fn, nil
	}
	return fn, err
}

// optional reads an object that only refines the picture.
func optional[T any](ctx context.Context, s *Site, resource kube.Resource[T], name string) (*T, error) {
	object, err := resource.Get(ctx, s.Reader(), s.Namespace, name)
	if kube.IsMissingKind(err) || apierrors.IsForbidden(err) {
		return nil, nil
	}
	return object, err
}

func (s *Site) add(ctx context.Context, declared *function.Function, fn Function, environment map[string]string) error {
	fn.Options, fn.Variables = config.DefaultOptions(), environment
	fn.Mode = environment[service.ModeVariable]
	if lease := fn.Record.Lease; lease != nil {
		fn.Mode = cmp.Or(lease.Annotations[manifests.ModeAnnotation], fn.Mode)
		fn.SweepEvery, _ = time.ParseDuration(lease.Annotations[manifests.SweepEveryAnnotation]) // Zero if absent.
	}
	// An overlay may have patched what the Lease's manifest says.
	if fn.Service != nil {
		template := fn.Service.Spec.Template
		fn.Variables = manifests.Environment(template.Spec.PodSpec)
		fn.Mode = fn.Variables[service.ModeVariable]
		fn.IdleWindow, _ = time.ParseDuration(cmp.Or(template.Annotations[knative.Window], "60s")) // Knative's webhook has checked it.
		s.Install.Authentication.Enabled = fn.Variables[service.AudienceVariable] != ""
	}
	fn.Mode = strings.ToLower(cmp.Or(fn.Mode, string(kube.Apply)))
	var err error
	if fn.Spec, err = declared.Configure(fn.Variables); function.IsUnset(err) {
		fn.Unset = err
	} else if fn.Invalid = err; fn.Access() != kube.Apply && fn.Access() != kube.Plan {
		fn.Invalid = fmt.Errorf("%s: %s is %.60q", fn.Name, service.ModeVariable, fn.Mode)
	}
	ping, pingErr := optional(ctx, s, knative.PingSources, record.Name(fn.Name))
	fn.SweepEvery = cmp.Or(periodOf(ping), fn.SweepEvery, fn.Spec.SweepEvery, config.DefaultSweepEvery)
	trigger, triggerErr := optional(ctx, s, knative.Triggers, record.Name(fn.Name))
	if trigger != nil && trigger.Spec.Broker != manifests.OwnBroker {
		s.Install.Broker = trigger.Spec.Broker
	}
	s.Functions, s.Install.Selected = append(s.Functions, fn), append(s.Install.Selected, fn.Function)
	return cmp.Or(pingErr, triggerErr)
}

// periodOf is the longest wait between a PingSource's next few pings, or zero.
func periodOf(ping *knative.PingSource) (longest time.Duration) {
	if ping == nil {
		return 0
	}
	schedule, err := cron.ParseStandard(ping.Spec.Schedule)
	if err != nil {
		return 0
	}
	for at, i := schedule.Next(time.Now().UTC()), 0; i < 60; at, i = schedule.Next(at), i+1 {
		longest = max(longest, schedule.Next(at).Sub(at))
	}
	return longest
}

// RequireAny fails if there is no function to speak of.
func (s *Site) RequireAny() error {
	if len(s.Functions) == 0 {
		return fmt.Errorf("no function is installed in the namespace %s: pass -n, or apply `lull manifests`", s.Namespace)
	}
	return nil
}

// Engines runs the site's functions in this process, as they are set up.
func (s *Site) Engines() (*engine.Set, error) {
	for _, fn := range s.Functions {
		if err := cmp.Or(fn.Invalid, fn.Unset); err != nil {
			return nil, fmt.Errorf("%w: correct that, or name other functions", err)
		}
	}
	set := s.Install.Engines(s.Runtime)
	set.Lenient = false
	return set, s.RequireAny()
}

// Find returns a function by name, or nil.
func (s *Site) Find(name string) *Function {
	if index := slices.IndexFunc(s.Functions, func(fn Function) bool { return fn.Name == name }); index >= 0 {
		return &s.Functions[index]
	}
	return nil
}
