package overlay

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"lull.dev/lull/internal/adapter/apicall"
)

// withoutDropped takes from an apply's result the fields that the server is known to
// drop, as it does those behind a closed feature gate. The manager owns such a field
// though the object lacks it, whereas a removal by anyone else ends the ownership too.
func (k *kindSchema) withoutDropped(call *apicall.Call, live, merged *apicall.Object) *apicall.Object {
	// A Secret's stringData is owned and absent too, but it has an effect.
	if live.GetAPIVersion() == "v1" && live.GetKind() == "Secret" {
		return merged
	}
	before, err := k.converter.ObjectToTyped(live)
	if err != nil {
		return merged
	}
	after, err := k.converter.ObjectToTyped(merged)
	if err != nil {
		return merged
	}
	changes, err := before.Compare(after)
	if err != nil {
		return merged
	}
	dropped := changes.Added.Intersection(appliedBy(call, live).Leaves())
	if dropped.Empty() {
		return merged
	}
	kept, err := k.converter.TypedToObject(after.RemoveItems(dropped))
	if err != nil {
		return merged
	}
	return kept.(*apicall.Object)
}

// appliedBy is what a call's field manager applied last time.
func appliedBy(call *apicall.Call, live *apicall.Object) *fieldpath.Set {
	for _, entry := range live.GetManagedFields() {
		isIt := entry.Manager == call.FieldManager() && entry.Subresource == call.Subresource &&
			entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil
		if !isIt {
			continue
		}
		fields := fieldpath.NewSet()
		if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err == nil {
			return fields
		}
	}
	return fieldpath.NewSet()
}
