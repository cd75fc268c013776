package overlay

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"lull.dev/lull/internal/adapter/apicall"
)

// fieldManager is the server's own code for managedFields and server-side apply.
func (k *kindSchema) fieldManager(subresource string) (*managedfields.FieldManager, error) {
	ignored := fieldpath.NewSet()
	switch {
	case subresource == "status":
		ignored.Insert(fieldpath.MakePathOrDie("spec"))
	case k.kind.HasStatus:
		ignored.Insert(fieldpath.MakePathOrDie("status"))
	}
	gvk := k.kind.GVK()
	reset := map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(k.kind.APIVersion()): fieldpath.NewExcludeSetFilter(ignored)}
	return managedfields.NewDefaultCRDFieldManager(k.converter, oneVersion{}, unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), gvk, gvk.GroupVersion(), subresource, reset)
}

// apply merges a server-side apply into live.
func (k *kindSchema) apply(call *apicall.Call, live, sent *apicall.Object) (*apicall.Object, error) {
	if call.Param("fieldManager") == "" {
		return nil, apierrors.NewBadRequest("fieldManager is required for apply patch")
	}
	manager, err := k.fieldManager(call.Subresource)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(live.DeepCopy(), sent, call.FieldManager(), call.Param("force") == "true")
	if apierrors.IsConflict(err) {
		return nil, err
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return k.withoutDropped(call, live, merged.(*apicall.Object)), nil
}

// track notes who wrote which fields, on which a later apply depends. Like the
// server, it lets a write through that it cannot track.
func (k *kindSchema) track(call *apicall.Call, before, after *apicall.Object) *apicall.Object {
	manager, err := k.fieldManager(call.Subresource)
	if err != nil {
		return after
	}
	tracked, err := manager.Update(before.DeepCopy(), after.DeepCopy(), call.FieldManager())
	if err != nil {
		return after
	}
	return tracked.(*apicall.Object)
}

// oneVersion converts nothing. The field manager passes over what others wrote
// in another version.
type oneVersion struct{}

var errNoConversion = errors.New("a plan converts no object")

func (oneVersion) Convert(_, _, _ any) error { return errNoConversion }

func (oneVersion) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errNoConversion
}

func (oneVersion) ConvertToVersion(object runtime.Object, version runtime.GroupVersioner) (runtime.Object, error) {
	gvk := object.GetObjectKind().GroupVersionKind()
	wanted, _ := version.KindForGroupVersionKinds([]schema.GroupVersionKind{gvk})
	if wanted != gvk {
		return nil, runtime.NewNotRegisteredErrForKind("plan", wanted)
	}
	return object, nil
}
