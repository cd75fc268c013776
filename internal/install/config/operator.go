package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
)

// Operator is a program that lull runs whole.
type Operator struct {
	Manifests   []string             `yaml:"manifests" help:"Files or folders with its Deployment, roles and CRDs. Paths are relative to lull.yaml."`
	Deployment  string               `yaml:"deployment" help:"Its Deployment, as NAME or NAMESPACE/NAME, where the manifests have several."`
	Command     []string             `yaml:"command" help:"What to run, where the Deployment does not say. With no Deployment, /manager."`
	Args        []string             `yaml:"args" help:"Arguments after the Deployment's, in the pod and on this machine."`
	MaxSleep    time.Duration        `yaml:"maxSleep" help:"Consent to sleep though lull cannot see its timers, and the longest such sleep."`
	Role        []string             `yaml:"role" help:"Files with Roles and ClusterRoles of its own that the manifests lack."`
	CRDs        []string             `yaml:"crds" help:"Files or folders with CRDs that the manifests lack. Only up installs them."`
	Binary      string               `yaml:"binary" help:"Its build for this machine, which up, plan and forecast run."`
	Watches     map[string]Narrowing `yaml:"watches" help:"By kind, which changes wake it."`
	Declaration string               `yaml:"declaration" help:"Not read. Its watches are learnt when it runs."`
}

// placeholderImage stands in for an operator's, since lull's own would not run it.
func placeholderImage(name string) string { return "ko.local/" + name + ":latest" }

// anchor makes the file's paths independent of the working directory.
func (f File) anchor(dir string) {
	join := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	for _, options := range f.Functions {
		o := options.Operator
		if o == nil {
			continue
		}
		o.Binary = join(o.Binary)
		for _, paths := range [][]string{o.Manifests, o.Role, o.CRDs} {
			for i, path := range paths {
				paths[i] = join(path)
			}
		}
	}
}

// WithOperators adds the file's operators to a program's functions, so that they
// can be chosen by name. It reads none of their files.
func (f File) WithOperators(known []*function.Function) ([]*function.Function, error) {
	known = slices.Clone(known)
	for _, name := range sortedKeys(f.Functions) {
		if f.Functions[name].Operator == nil {
			continue
		}
		if err := service.CheckName(name); err != nil {
			return nil, fmt.Errorf("functions: %w", err)
		}
		if slices.ContainsFunc(known, func(fn *function.Function) bool { return fn.Name == name }) {
			return nil, fmt.Errorf("functions.%s is one of this program's own: give the operator another name", name)
		}
		known = append(known, &function.Function{Name: name})
	}
	return known, nil
}

// Command is what an operator's pod runs before its arguments. It is empty if only the image knows.
func (f Resolved) Command() []string {
	switch {
	case f.Release != nil && len(f.Release.Container().Command) > 0:
		return f.Release.Container().Command
	case f.Operator != nil && (f.Release != nil || len(f.Operator.Command) > 0):
		return f.Operator.Command
	}
	return []string{"/manager"}
}

// OperatorWorkload is [File.Effective] for an operator's pod. It has no default memory limit, since
// that one is sized for lull's own program. An operator with a Deployment ignores the file's
// top-level keys too, since the Deployment already has what the cluster requires.
func (f File) OperatorWorkload(fn Resolved) Workload {
	if fn.Release != nil {
		return Workload{}.with(fn.Workload)
	}
	return Workload{Resources: Resources{Requests: defaultResources().Requests}}.with(f.Workload).with(fn.Workload)
}

// checkOperator refuses keys that cannot go with an operator. An error starts with its key.
func (f File) checkOperator(options Options) error {
	o := options.Operator
	switch {
	case f.Source != QuietSource:
		return errors.New("operator needs source: quiet, which follows the watches that it makes and keeps its pod while it works")
	case options.CronJob != nil:
		return errors.New("cronJob cannot run an operator, which lull starts and stops only in its Knative Service: remove the key")
	}
	return cmp.Or(
		require(o.MaxSleep >= 0, "operator.maxSleep", "a duration such as 10m"),
		require(!slices.Contains(o.Command, ""), "operator.command", "a program and its first arguments"),
		require(o.Deployment == "" || len(o.Manifests) > 0, "operator.deployment", "left out unless operator.manifests is set"),
		require(len(options.AccountAnnotations) == 0 || len(o.Manifests) == 0, "accountAnnotations", "left out, since the manifests have the operator's account"),
	)
}

// loadOperator reads an operator's files into fn. An error starts with its key.
func (f File) loadOperator(fn *Resolved) error {
	o := fn.Operator
	fn.Hosted = &declaration.Operator{Namespace: f.Namespace, Account: record.Name(fn.Name), MaxSleep: metav1.Duration{Duration: o.MaxSleep}}
	var manifests []objectfile.Object
	if len(o.Manifests) > 0 {
		if err := fn.loadRelease(); err != nil {
			return fmt.Errorf("manifests: %w", err)
		}
		if err := f.loadWebhooks(fn); err != nil {
			return fmt.Errorf("manifests: %w", err)
		}
		manifests = fn.Release.Objects
	}
	role, err := readRoles(fn.Release, o.Role, fn.Hosted.Namespace)
	if err != nil {
		return fmt.Errorf("role: %w", err)
	}
	crds, err := readCRDs(manifests, o.CRDs)
	if err != nil {
		return fmt.Errorf("crds: %w", err)
	}
	for _, crd := range crds {
		fn.Spec.CRDs = append(fn.Spec.CRDs, crd.document)
	}
	fn.Hosted.Narrowings, err = narrow(o.Watches, crds, role.permissions)
	if err != nil {
		return err
	}
	fn.Spec.Permissions = role.permissions
	fn.Summary, fn.External, fn.Binary = "An operator", true, o.Binary
	for _, warning := range slices.Concat(role.warnings(fn.Release == nil), f.operatorWarnings(*fn)) {
		fn.warnings = append(fn.warnings, fn.Name+": "+warning)
	}
	// One copy holds the lock, so a second would only wait.
	fn.Image, fn.MaxScale = cmp.Or(fn.Image, placeholderImage(fn.Name)), 1
	return nil
}

func (f *Resolved) loadRelease() error {
	read, err := release.Read(f.Operator.Manifests, f.Operator.Deployment)
	if err != nil {
		return err
	}
	name, namespace := read.Deployment.Name, read.Namespace()
	selector, err := metav1.LabelSelectorAsSelector(read.Deployment.Spec.Selector)
	switch {
	case !isName(name):
		return fmt.Errorf("%.80q cannot be the name of a Deployment", name)
	case namespace == "":
		return fmt.Errorf("they do not say where the Deployment runs: give it as NAMESPACE/%s, in operator.deployment or --deployment", name)
	case !isLabel(namespace):
		return fmt.Errorf("%.70q cannot be the name of a namespace", namespace)
	case !isName(read.Account()):
		return fmt.Errorf("%.80q cannot be the name of a ServiceAccount", read.Account())
	case err != nil || selector.Empty() || !selector.Matches(labels.Set(read.Deployment.Spec.Template.Labels)):
		return fmt.Errorf("the Deployment %s needs a selector that matches the labels of its pods", name)
	case f.Image == "" && !isImage(read.Image()):
		return fmt.Errorf("the Deployment %s has no image that can be pulled: set the function's image", name)
	}
	f.Release, f.Image = read, cmp.Or(f.Image, read.Image())
	f.Hosted.Namespace, f.Hosted.Account, f.Hosted.Deployment = namespace, read.Account(), name
	// The pod that lull runs has the Deployment's labels too.
	f.Hosted.Selector = declaration.SelectorWithoutOwn(function.Watch{Selector: selector.String()})
	return nil
}
