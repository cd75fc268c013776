// Package declaration is a function's declaration as data: one ConfigMap in
// lull's namespace. The quiet source, the dead-letter sink and the commands
// read it, so they need none of the function's code. It holds what the settings
// select, such as namespaces, and never the settings themselves.
package declaration

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Source says what sends a function its events.
type Source string

// The sources, as lull.yaml spells them.
const (
	Quiet Source = "quiet"
	Stock Source = "stock"
)

// Declared is the value of LULL_FUNCTION with which the source follows its
// namespace's declarations.
const Declared = "declared"

// Declaration is what others must know of an installed function.
type Declaration struct {
	Name, Summary string
	Mode          kube.Mode
	Source        Source
	SweepEvery    time.Duration
	// Revision changes with whatever else decides what the function does, such as
	// its settings and image. The function's process has it too, and owes a sweep for it.
	Revision string
	// Digest is what release 603d3f5 stored in place of Revision. Its functions write no receipts.
	Digest string
	// Settings is the [SettingsDigest] of the function's settings. Release 603d3f5 did not store it.
	Settings string
	// Adapted marks an operator that release 603d3f5 installed, whose finalizers are not known.
	Adapted bool
	// Operator is set for a program that lull runs whole. It then has no Watches.
	Operator *Operator
	// ReportsFaults says that the function has checks of its own, which only its own program can run.
	ReportsFaults bool
	// Watches have no Keys once they are read back.
	Watches []function.Watch
	// Permissions are those that the function declares, whatever its mode.
	Permissions []function.Permission
	Finalizers  []function.Finalizer
}

// Of declares the part of a Spec that is data. The caller adds what an install chooses, such as the mode.
func Of(name, summary string, spec function.Spec) Declaration {
	return Declaration{
		Name: name, Summary: summary, ReportsFaults: spec.Faults != nil,
		Watches: spec.Watches, Permissions: spec.Permissions, Finalizers: spec.Finalizers,
	}
}

// ServiceNamespace is where the function's Knative Service is, given lull's namespace.
func (d Declaration) ServiceNamespace(install string) string {
	if d.Operator == nil {
		return install
	}
	return d.Operator.Namespace
}

// Spec is the part of the function's Spec that is data. It cannot be run.
func (d Declaration) Spec() function.Spec {
	return function.Spec{Watches: d.Watches, Permissions: d.Permissions, Finalizers: d.Finalizers}
}

// Function can be chosen by name and configured, and cannot be run.
func (d Declaration) Function() *function.Function {
	spec := d.Spec()
	if d.Source == Quiet {
		spec.QuietSweepEvery = d.SweepEvery
	} else {
		spec.SweepEvery = d.SweepEvery
	}
	return standIn(d.Name, d.Summary, spec)
}

func standIn(name, summary string, spec function.Spec) *function.Function {
	return function.Declare(name, summary, func(struct{}) function.Spec { return spec })
}

// SourcePermissions are what the quiet source needs for itself: its namespace's
// declarations, and the Leases that hold timers.
func SourcePermissions(namespace string) []function.Permission {
	return []function.Permission{
		{Kind: kube.ConfigMaps.Kind, Verbs: []string{"list", "watch"}, Namespace: namespace},
		{Kind: kube.Leases.Kind, Verbs: []string{"list", "watch"}, Namespace: namespace},
	}
}

// WatchPermissions are what the quiet source needs for one function's watches.
func WatchPermissions(watches []function.Watch) []function.Permission {
	var permissions []function.Permission
	for _, watch := range watches {
		namespaces := watch.Namespaces
		if len(namespaces) == 0 || !watch.Kind.Namespaced {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			permissions = append(permissions, function.Permission{
				Kind: watch.Kind, Verbs: []string{"list", "watch"}, Namespace: namespace, Names: slices.Clone(watch.Names),
			})
		}
	}
	return permissions
}

// CarriesMetadata reports whether a watch's events have labels and owner references.
func CarriesMetadata(watch function.Watch) bool { return watch.Metadata || watch.OwnedBy.Name != "" }

// HasOwner reports whether an object has the owner that a watch asks for, if any.
func HasOwner(watch function.Watch, object metav1.Object) bool {
	return watch.OwnedBy.Name == "" || slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
		return group == watch.OwnedBy.Group && strings.EqualFold(owner.Kind, watch.OwnedBy.Name)
	})
}

// NeedsWholeObjects reports whether a stock source must send more than
// references. It cannot send a part of an object, so a Secret goes without.
func NeedsWholeObjects(watch function.Watch) bool {
	wanted := (len(watch.KeyFields) > 0 && !watch.QuietKeyFields) || CarriesMetadata(watch)
	return wanted && !IsSecret(watch.Kind)
}

// IsSecret goes by the URL, since a declaration may call a kind anything.
func IsSecret(kind kube.Kind) bool { return kind.Group == "" && kind.Plural == "secrets" }
