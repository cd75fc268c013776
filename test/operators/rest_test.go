package operators

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// unfinished says what the operator has still to do in a snapshot, or nil if it is at rest.
// It asks the reconcilers themselves, through a client that refuses to write. So no wait
// is for a fixed time, and none rests on the word of the code under test.
func (w *world) unfinished(ctx context.Context, s snapshot) error {
	if w.operator.unfinished != nil {
		return w.operator.unfinished(s)
	}
	reader := &snapshotReader{snapshot: s, indexes: map[string]client.IndexerFunc{}}
	if err := w.operator.indexes(ctx, reader); err != nil {
		return err
	}
	noEvents := func(string) events.EventRecorder { return &events.FakeRecorder{} }
	for _, c := range w.operator.controllers(interceptor.NewClient(w, reader.funcs()), noEvents) {
		for _, object := range s.where(c.serves) {
			result, err := c.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			if err != nil {
				return fmt.Errorf("%s: %w", nameOf(object), err)
			}
			if c.counts && result.RequeueAfter > 0 {
				return fmt.Errorf("%s has a timer", nameOf(object))
			}
		}
	}
	return nil
}

// snapshotReader answers reads from a snapshot, as a cache would.
type snapshotReader struct {
	snapshot
	indexes map[string]client.IndexerFunc
}

func (r *snapshotReader) IndexField(_ context.Context, _ client.Object, field string, values client.IndexerFunc) error {
	r.indexes[field] = values
	return nil
}

func (r *snapshotReader) funcs() interceptor.Funcs {
	return interceptor.Funcs{
		Get: r.get, List: r.list, Create: r.create, Patch: r.patch,
		Update: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
			return refuse("update", object)
		},
		Delete: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.DeleteOption) error {
			return refuse("delete", object)
		},
		SubResourceUpdate: func(_ context.Context, _ client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
			return refuse("update the status of", object)
		},
	}
}

func refuse(verb string, object client.Object) error {
	return fmt.Errorf("it has yet to %s %s", verb, nameOf(object))
}

func (r *snapshotReader) find(name string) client.Object {
	at := slices.IndexFunc(r.snapshot, func(object client.Object) bool { return nameOf(object) == name })
	if at < 0 {
		return nil
	}
	return r.snapshot[at]
}

func (r *snapshotReader) get(ctx context.Context, live client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := kindOf(into)
	if kind == "Node" {
		return live.Get(ctx, key, into)
	}
	found := r.find(kind + "/" + key.Name)
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{Resource: kind}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found.DeepCopyObject()).Elem())
	return nil
}

func (r *snapshotReader) list(_ context.Context, _ client.WithWatch, into client.ObjectList, with ...client.ListOption) error {
	options, kind := new(client.ListOptions).ApplyOptions(with), strings.TrimSuffix(kindOf(into), "List")
	var items []runtime.Object
	for _, object := range r.snapshot {
		if kindOf(object) == kind && r.matches(object, options) {
			items = append(items, object.DeepCopyObject())
		}
	}
	return meta.SetList(into, items)
}

func (r *snapshotReader) matches(object client.Object, options *client.ListOptions) bool {
	if options.FieldSelector != nil {
		for _, wanted := range options.FieldSelector.Requirements() {
			if !slices.Contains(r.indexes[wanted.Field](object), wanted.Value) {
				return false
			}
		}
	}
	return options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(object.GetLabels()))
}

// create answers as the server would if the name is taken: DisaggregatedSet tries in every pass.
func (r *snapshotReader) create(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
	if r.find(nameOf(object)) != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kindOf(object)}, object.GetName())
	}
	return refuse("create", object)
}

// patch lets through an apply that changes nothing, which LeaderWorkerSet makes in every pass.
func (r *snapshotReader) patch(ctx context.Context, live client.WithWatch, object client.Object, patch client.Patch,
	with ...client.PatchOption,
) error {
	before := r.find(nameOf(object))
	applied, isApply := object.(*unstructured.Unstructured)
	if before == nil || !isApply {
		return refuse("patch", object)
	}
	if err := live.Patch(ctx, applied, patch, append(with, client.DryRunAll)...); err != nil {
		return err
	}
	stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(before)
	if err != nil {
		return err
	}
	same := applied.GetGeneration() == before.GetGeneration() &&
		equality.Semantic.DeepEqual(applied.Object["metadata"], stored["metadata"])
	if !same {
		return refuse("apply", object)
	}
	return nil
}
