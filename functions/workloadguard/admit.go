package workloadguard

import (
	"fmt"
	"slices"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/functions/workloadguard/internal/workload"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// entry is a valid item of spec.workloads.
type entry struct {
	workload.Manifest
	ref        kube.Ref
	allowEmpty bool
}

// duties are the parts of a guard that a pass acts on.
type duties struct {
	entries []entry
	targets []target
	// complaints has a line for each thing that was skipped.
	complaints []string
	yields     []api.Yield
	// whole means that there are entries, and that all are valid.
	whole bool
}

// admit skips what a guard may not have, so that it still guards the rest (WG-2).
// holders names the older guard that holds an object, if one does.
func admit(g *api.WorkloadGuard, holders map[identity]string, namespaces []string) duties {
	var d duties
	firstAt := map[identity]int{}
	for i, item := range g.Spec.Workloads {
		ref := workload.Ref(item)
		id := identityOf(ref)
		first, repeated := firstAt[id]
		if !repeated {
			firstAt[id] = i
		}
		manifest, err := workload.Decode(item)
		switch {
		case err != nil:
			d.complain(ref, err.Error())
		case !slices.Contains(namespaces, ref.Namespace):
			d.complain(ref, "its namespace is not in WORKLOADGUARD_NAMESPACES")
		case holders[id] != "":
			d.yield(ref, holders[id])
		case repeated:
			d.complain(ref, fmt.Sprintf("already named by spec.workloads[%d]", first))
		default:
			d.entries = append(d.entries, entry{Manifest: manifest, ref: ref, allowEmpty: item.AllowEmpty})
		}
	}
	if len(g.Spec.Workloads) == 0 {
		d.complaints = append(d.complaints, "spec.workloads is empty")
	}
	d.whole = len(d.complaints) == 0
	for _, t := range targetsOf(g.Spec.ReportTo) {
		if holder := holders[identityOf(t.ref())]; holder != "" {
			d.yield(t.ref(), holder)
		} else {
			d.targets = append(d.targets, t)
		}
	}
	return d
}

func (d *duties) complain(ref kube.Ref, cause string) {
	d.complaints = append(d.complaints, line(ref, cause))
}

func (d *duties) yield(ref kube.Ref, holder string) {
	d.complain(ref, namedByOlderGuard+holder)
	d.yields = append(d.yields, api.Yield{Guard: holder, Message: line(ref, namedByOlderGuard+holder)})
}

// halfLine bounds each half of a line, so that a full guard's message still fits.
// An invalid entry may hold any text.
const halfLine = api.MaxMessage/api.MaxWorkloads/2 - 64

func nameOf(ref kube.Ref) string { return redact.Clip(ref.String(), halfLine) }

// line is one line of a message (WG-11).
func line(ref kube.Ref, cause string) string {
	return nameOf(ref) + ": " + redact.Clip(cause, halfLine)
}
