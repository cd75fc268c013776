// Package overlay answers writes in the API server's place, and lays their
// results over later reads. It only ever reads from the server, so a plan needs
// no right to write. It knows the server's merge rules and usual defaults, and
// nothing of validation, admission, quotas or other controllers.
package overlay

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/adapter/apicall"
)

// Overlay is the writes that one plan has held back. It is safe for concurrent use.
type Overlay struct {
	schemas *Schemas

	mu sync.Mutex
	// objects has nil for one that was deleted. An object is never edited once stored.
	objects map[apicall.Target]*apicall.Object
	// serial numbers the names, UIDs and versions that stand in for the server's.
	names, serial int
}

// New makes an overlay with no writes in it.
func New(schemas *Schemas) *Overlay {
	return &Overlay{schemas: schemas, objects: map[apicall.Target]*apicall.Object{}}
}

// Read answers a read as if the held writes had been made.
func (o *Overlay) Read(call *apicall.Call) (*http.Response, error) {
	if call.Request.Method != http.MethodGet || call.IsWatch() || call.Resource == "" {
		return call.Forward()
	}
	if call.Name == "" {
		return o.list(call)
	}
	o.mu.Lock()
	object, held := o.objects[call.Target]
	o.mu.Unlock()
	switch {
	case !held:
		return call.Forward()
	case object == nil:
		return call.Fail(notFound(call))
	case call.Subresource == "scale":
		return call.Reply(http.StatusOK, scaleOf(object))
	case call.Subresource == "" || call.Subresource == "status":
		return call.Reply(http.StatusOK, object)
	}
	return call.Forward()
}

func notFound(call *apicall.Call) error {
	return apierrors.NewNotFound(call.GroupResource(), call.Name)
}

// current is an object as the plan sees it, or nil. The overlay must be locked.
func (o *Overlay) current(call *apicall.Call, target apicall.Target) (*apicall.Object, error) {
	if object, held := o.objects[target]; held {
		return object, nil
	}
	return call.Get(target)
}

// within are the held objects of a collection. The overlay must be locked.
func (o *Overlay) within(collection apicall.Target) map[apicall.Target]*apicall.Object {
	held := map[apicall.Target]*apicall.Object{}
	for target, object := range o.objects {
		if target.Named("", "") == collection.Named("", "") && (collection.Namespace == "" || collection.Namespace == target.Namespace) {
			held[target] = object
		}
	}
	return held
}

type page struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ListMeta   `json:"metadata"`
	Items           []json.RawMessage `json:"items"`
}

// list takes the held objects out of each live page, and adds those that match
// to the last.
func (o *Overlay) list(call *apicall.Call) (*http.Response, error) {
	o.mu.Lock()
	held := o.within(call.Target)
	o.mu.Unlock()
	if len(held) == 0 {
		return call.Forward()
	}
	accept := runtime.ContentTypeJSON
	if call.WantsMetadata() {
		accept += ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	}
	answer, err := call.SendAccepting(accept)
	if err != nil || answer.StatusCode != http.StatusOK {
		return answer.Response, err
	}
	var live page
	if err := json.Unmarshal(answer.Data, &live); err != nil {
		return nil, fmt.Errorf("read a list of %s: %w", call.GroupResource(), err)
	}
	live.Items = slices.DeleteFunc(live.Items, func(item json.RawMessage) bool {
		var object struct {
			Metadata struct{ Namespace, Name string }
		}
		_ = json.Unmarshal(item, &object) // The caller's own decoder will complain of such an item.
		_, replaced := held[call.Named(object.Metadata.Namespace, object.Metadata.Name)]
		return replaced
	})
	if live.Metadata.Continue != "" {
		return call.Reply(http.StatusOK, live)
	}
	matches, err := selected(call, held)
	if err != nil {
		return call.Fail(err)
	}
	for _, object := range matches {
		if call.WantsMetadata() {
			object = apicall.MetadataOf(object)
		}
		item, err := json.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		live.Items = append(live.Items, item)
	}
	return call.Reply(http.StatusOK, live)
}

// selected are the held objects that match a call's selectors, in order.
func selected(call *apicall.Call, held map[apicall.Target]*apicall.Object) ([]*apicall.Object, error) {
	byLabel, err := labels.Parse(call.Param("labelSelector"))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	byField, err := fields.ParseSelector(call.Param("fieldSelector"))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	objects := slices.DeleteFunc(slices.Collect(maps.Values(held)), func(object *apicall.Object) bool {
		return object == nil || !byLabel.Matches(labels.Set(object.GetLabels())) || !byField.Matches(fieldsOf(object, byField))
	})
	slices.SortFunc(objects, func(a, b *apicall.Object) int {
		return strings.Compare(a.GetNamespace()+"/"+a.GetName(), b.GetNamespace()+"/"+b.GetName())
	})
	return objects, nil
}

// fieldsOf reads each field of a selector as a path, which nearly all are.
func fieldsOf(object *apicall.Object, selector fields.Selector) fields.Set {
	values := fields.Set{}
	for _, requirement := range selector.Requirements() {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(requirement.Field, ".")...) // What is not there is nil.
		if value != nil {
			values[requirement.Field] = fmt.Sprint(value)
		}
	}
	return values
}
