package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"lull.dev/lull/shared/kube"
)

// Function is a declared function whose settings are not known yet.
type Function struct {
	// Name is a DNS label. It names the Service and stamps events.
	Name string
	// Summary says in one line what the function does.
	Summary string
	// Settings describes the fields of the settings struct.
	Settings []Setting

	configure func(environment map[string]string) (Spec, error)
}

// Declare makes a function from its settings struct S, whose fields carry
// these tags:
//
//	env         the variable, in full: MYFUNCTION_NAMESPACE
//	json        the key in lull.yaml: namespace
//	envDefault  the default, if any
//	required    "true" if the function cannot run without it
//	help        one line for the reference
//
// A field is a string, bool, number, time.Duration, []string or an
// encoding.TextUnmarshaler. If S has a method Validate() error, it is called
// once every required setting is present.
//
// spec must do no I/O, and must cope with required settings being empty: it is
// also called to write manifests for a function that is not set up yet.
func Declare[S any](name, summary string, spec func(S) Spec) *Function {
	settings := describe[S]()
	return &Function{
		Name: name, Summary: summary, Settings: settings,
		configure: func(environment map[string]string) (Spec, error) {
			values, err := parse[S](settings, environment)
			if err != nil && !IsUnset(err) {
				return Spec{}, err
			}
			return spec(values), err
		},
	}
}

// Configure reads the settings from environment. When [IsUnset] holds for the
// error, the Spec is still good for manifests, but must not be run.
func (f *Function) Configure(environment map[string]string) (Spec, error) {
	if f.configure == nil {
		return Spec{}, fmt.Errorf("%s: make a function with function.Declare", f.Name)
	}
	spec, err := f.configure(environment)
	spec = spec.withDefaults()
	if !(spec.TimerSlack >= 0 && spec.TimerSlack <= 1) {
		return Spec{}, fmt.Errorf("%s: TimerSlack is %v: give a share from 0 to 1, such as 0.1", f.Name, spec.TimerSlack)
	}
	if err == nil || IsUnset(err) {
		for _, watch := range spec.Watches {
			if invalid := watch.validate(); invalid != nil {
				return Spec{}, fmt.Errorf("%s: watch on %s: %w", f.Name, watch.Kind, invalid)
			}
		}
	}
	// The manifests of an installed revision have had this check, which its cold start is spared.
	// So has a Spec that cannot be run: it is another program's, whose types may be newer.
	if environment[revisionVariable] == "" && spec.Reconcile != nil {
		if invalid := spec.CheckFields(); invalid != nil {
			return Spec{}, fmt.Errorf("%s: %w", f.Name, invalid)
		}
	}
	if err != nil {
		return spec, fmt.Errorf("%s: %w", f.Name, err)
	}
	return spec, nil
}

// Spec is a function with its settings applied.
type Spec struct {
	Watches     []Watch
	Permissions []Permission

	// Reconcile brings one key to its wanted state, from live reads. After an error
	// the key is tried again until it succeeds, each time after a tenth of the
	// failure's age and at most 15 minutes. A [Permanent] error is only reported.
	Reconcile Reconciler
	// Sweep lists every key. It runs anew in each invocation of a sweep.
	Sweep func(context.Context, *Pass) (Lap, error)
	// SweepEvery is the default sweep period with stock sources, which lose
	// events and send no timers. Zero means 30 minutes.
	SweepEvery time.Duration
	// QuietSweepEvery is the default with the quiet source, where a sweep is only
	// a safety net. Zero means 6 hours. Neither period follows from the other: one
	// stands in for timers, and the other finds what no watch can report.
	QuietSweepEvery time.Duration
	// TimerSlack is the share of its delay, from 0 to 1, by which a timer may be
	// late, so that keys share a wake. With zero, timers are on time.
	TimerSlack float64

	// Exclusive lets one invocation run at a time, across all copies. For one
	// step alone, use [Pass.Exclusively].
	Exclusive bool
	// Faults, if set, lists what the function has found wrong and cannot repair,
	// one line each. `lull status` calls it with the user's credentials and a
	// client that only plans, and counts each line as a fault.
	Faults func(context.Context, *Pass) ([]string, error)

	// Confinements become admission policies on the function's account.
	Confinements []Confinement
	// Finalizers are those the function adds. The start of a deletion wakes its
	// watches on their kinds, and uninstalling removes them.
	Finalizers []Finalizer
	// CRDs holds, as YAML, the definitions of the kinds the function owns.
	CRDs [][]byte
	// Attachments are written beside the manifests, by file name, and are not
	// applied: a cloud provider's policy, say.
	Attachments map[string][]byte
	// Upstream is the controller that the function takes over from, if any.
	Upstream *Upstream
}

// withDefaults also turns a part that was forgotten into an error that names it.
func (s Spec) withDefaults() Spec {
	s.Watches = slices.Clone(s.Watches)
	for i, watch := range s.Watches {
		if watch.Keys == nil && watch.OwnedBy.Name != "" {
			s.Watches[i].Keys = watch.keysOfOwners
		}
		if s.Reconcile != nil && s.missesDeletions(watch) {
			s.Watches[i].Fields = append(slices.Clip(watch.Fields), deletionField)
		}
	}
	if faults := s.Faults; faults != nil {
		s.Faults = func(ctx context.Context, pass *Pass) ([]string, error) {
			lines, err := faults(ctx, pass)
			for i, line := range lines {
				lines[i] = pass.Kube.Secrets().Text(line)
			}
			return lines, pass.Kube.Secrets().Error(err)
		}
	}
	if s.Reconcile != nil && s.Sweep == nil {
		s.Sweep = func(context.Context, *Pass) (Lap, error) {
			return Lap{}, Permanent(errors.New("the function's Spec has no Sweep: function.SweepAll makes the usual one"))
		}
	}
	if s.Sweep != nil && s.Reconcile == nil {
		s.Reconcile = func(context.Context, *Pass, string) error {
			return Permanent(errors.New("the function's Spec has no Reconcile"))
		}
	}
	return s
}

// Reconciler treats one key.
type Reconciler func(ctx context.Context, pass *Pass, key string) error

// Lap is the work of one sweep.
type Lap struct {
	// Keys may be in any order and may repeat.
	Keys []string
	// Reconcile, if set, is used in place of the Spec's. Let it close over a
	// snapshot of what Sweep listed, to spare a read per key. It must write and
	// set timers through the Pass that it is handed, which is the key's own.
	Reconcile Reconciler
	// Serial runs the keys one at a time, in sorted order.
	Serial bool
	// Solo holds further keys that need most of an invocation. Each runs
	// alone, after the others, and with a nearly full deadline.
	Solo []string
}

// Permission is one RBAC rule. In plan mode only its read verbs are granted.
type Permission struct {
	Kind        kube.Kind
	Subresource string
	Verbs       []string
	// Namespace limits the rule to one namespace. Empty means cluster-wide.
	Namespace string
	// Names limits the rule to these objects.
	Names []string
}

// Confinement narrows what the function's account may change in an object,
// further than RBAC can.
type Confinement struct {
	Kind        kube.Kind
	Subresource string
	// Create applies the checks to creates, in place of updates.
	Create bool
	Checks []Check
}

// Check is a CEL expression that a write must meet, over object and, for an
// update, oldObject.
type Check struct{ Expression, Message string }

// Unchanged is the Check that fields such as "spec" or "metadata.finalizers"
// keep their values.
func Unchanged(paths ...string) Check {
	var terms []string
	for _, path := range paths {
		optional := strings.ReplaceAll("."+path, ".", ".?")
		terms = append(terms, fmt.Sprintf("object%s == oldObject%s", optional, optional))
	}
	return Check{Expression: strings.Join(terms, " && "), Message: "these may not change: " + strings.Join(paths, ", ")}
}

// Finalizer is a finalizer that the function puts on objects of a kind.
type Finalizer struct {
	Kind kube.Kind
	Name string
}

// Upstream lets `lull doctor` find the controller that a function replaces.
type Upstream struct {
	// Name is what people call it.
	Name string
	// Images are substrings, one of which is in the image of its Deployment.
	Images []string
	// Conflict says what goes wrong while both run with these settings.
	// Empty means that they can run side by side.
	Conflict string
}
