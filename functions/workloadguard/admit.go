package workloadguard

import (
	"cmp"
	"fmt"
	"slices"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/kube"
)

// entry is a valid item of spec.workloads.
type entry struct {
	api.Manifest
	ref        kube.Ref
	allowEmpty bool
}

// duties are the parts of a guard that a pass acts on.
type duties struct {
	entries []entry
	targets []target
	// complaints has a line for each thing that was skipped.
	complaints []string
	// whole means that there are entries, and that all are valid.
	whole bool
}

// identity leaves out the API version, which does not make another object.
type identity struct{ kind, namespace, name string }

func identityOf(ref kube.Ref) identity { return identity{ref.Kind, ref.Namespace, ref.Name} }

// namedBy lists a guard's workloads, valid or not, and its targets.
func namedBy(g *api.WorkloadGuard) []identity {
	var named []identity
	for _, workload := range g.Spec.Workloads {
		named = append(named, identityOf(workload.Ref()))
	}
	for _, t := range targetsOf(g.Spec.ReportTo) {
		named = append(named, identityOf(t.ref()))
	}
	return named
}

func byAge(a, b *api.WorkloadGuard) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// holdersBefore says who has each object that a guard older than g names.
func holdersBefore(g *api.WorkloadGuard, all []*api.WorkloadGuard) map[identity]string {
	holders := map[identity]string{}
	for _, other := range slices.SortedFunc(slices.Values(all), byAge) {
		if byAge(other, g) >= 0 {
			break
		}
		for _, id := range namedBy(other) {
			holders[id] = cmp.Or(holders[id], "the older guard "+other.Name)
		}
	}
	return holders
}

// admit is WG-2.
func admit(g *api.WorkloadGuard, all []*api.WorkloadGuard, namespaces []string) duties {
	var d duties
	holders := holdersBefore(g, all)
	for _, t := range targetsOf(g.Spec.ReportTo) {
		if holders[identityOf(t.ref())] == "" {
			d.targets = append(d.targets, t)
		}
	}
	for i, workload := range g.Spec.Workloads {
		ref := workload.Ref()
		holder := holders[identityOf(ref)]
		holders[identityOf(ref)] = cmp.Or(holder, fmt.Sprintf("spec.workloads[%d]", i))
		switch manifest, err := workload.Decode(); {
		case err != nil:
			d.complain(ref, err.Error())
		case !slices.Contains(namespaces, ref.Namespace):
			d.complain(ref, "its namespace is not in WORKLOADGUARD_NAMESPACES")
		case holder != "":
			d.complain(ref, "already named by "+holder)
		default:
			d.entries = append(d.entries, entry{Manifest: manifest, ref: ref, allowEmpty: workload.AllowEmpty})
		}
	}
	if len(g.Spec.Workloads) == 0 {
		d.complaints = append(d.complaints, "spec.workloads is empty")
	}
	d.whole = len(d.complaints) == 0
	for _, t := range targetsOf(g.Spec.ReportTo) {
		if !slices.Contains(d.targets, t) {
			d.complain(t.ref(), "already named by "+holders[identityOf(t.ref())])
		}
	}
	return d
}

func (d *duties) complain(ref kube.Ref, cause string) {
	d.complaints = append(d.complaints, line(ref, cause))
}

// line is one line of a message (WG-11). An invalid entry may hold any text,
// so both halves are cut to a size at which a full guard's message still fits.
func line(ref kube.Ref, cause string) string {
	const half = api.MaxMessage/api.MaxWorkloads/2 - 64
	return redact.Clip(ref.String(), half) + ": " + redact.Clip(cause, half)
}
