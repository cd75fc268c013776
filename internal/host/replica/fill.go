package replica

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
)

const (
	pageSize = 500
	// LeaderAnnotation marks the ConfigMaps and Endpoints by which older operators elect a leader.
	LeaderAnnotation = "control-plane.alpha.kubernetes.io/leader"
)

// accept is the Accept header for the encoding that the copy stores most cheaply.
func (res *resource) accept() string {
	if res.custom || res.Group == crds.Group || res.Group == admissionv1.GroupName || res.Resource == "apiservices" {
		return runtime.ContentTypeJSON
	}
	return runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
}

// copyObject copies one object, unless the copy has it or has been told that there is none.
func (r *Replica) copyObject(res *resource, namespace, name string) error {
	// A name may come from a file or a request's body, and must not steer the URL.
	for _, text := range []string{namespace, name} {
		if len(content.IsPathSegmentName(text)) > 0 {
			return apierrors.NewBadRequest(fmt.Sprintf("%.80q cannot be a name", text))
		}
	}
	key := keyOf(res, namespace, name)
	if r.store.knows(key) {
		return nil
	}
	found := item{key: key}
	if res.originVersion != "" && !apicall.IsElection(res.GroupResource(), namespace) {
		defer r.activity.copying(res)()
		body, err := raw(r.origin.request(res.pathIn(res.originVersion, namespace, name), nil, res.accept()).Do(r.ctx))
		var object wire.Object
		if err == nil {
			object, err = wire.Unwrap(body)
		}
		if err == nil {
			found, err = r.itemOf(res, object)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return r.store.add(r.ctx, found)
}

type listKey struct {
	resource                  schema.GroupResource
	namespace, labels, fields string
}

// copyList copies the objects that a list with the selectors of query would give.
func (r *Replica) copyList(res *resource, namespace string, query url.Values) error {
	key := listKey{res.GroupResource(), namespace, query.Get("labelSelector"), query.Get("fieldSelector")}
	if res.originVersion == "" {
		return nil
	}
	for _, wider := range []listKey{{resource: key.resource}, {resource: key.resource, namespace: namespace}} {
		if wider == key || !r.lists.has(wider) {
			continue
		}
		if _, err := r.lists.do(wider, nil); err == nil {
			return nil
		}
	}
	_, err := r.lists.do(key, func() (struct{}, error) { return struct{}{}, r.copyPages(res, key) })
	return err
}

func (r *Replica) copyPages(res *resource, key listKey) error {
	defer r.activity.copying(res)()
	query := url.Values{"labelSelector": {key.labels}, "fieldSelector": {key.fields}}
	var batch []item
	size := 0
	flush := func() error {
		r.activity.copied.Add(int64(len(batch)))
		err := r.store.add(r.ctx, batch...)
		batch, size = nil, 0
		return err
	}
	err := r.origin.list(r.ctx, res.pathIn(res.originVersion, key.namespace, ""), query, res.accept(), func(object wire.Object) error {
		found, err := r.itemOf(res, object)
		if err != nil {
			return err
		}
		if found.value == nil && apicall.IsElection(res.GroupResource(), "") {
			// Leader election never lists Leases, so this client has some other use for them.
			r.noteUnseen("the cluster's Leases, which it listed: the copy leaves them out, since any of them may be its leader's")
		}
		batch, size = append(batch, found), size+len(found.value)
		if size > batchBytes || len(batch) == pageSize {
			return flush()
		}
		return nil
	})
	// A cluster lacks the resource if it is older than the copy, or has this API turned off.
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return flush()
}

// itemOf puts an object in the form that an API server stores, which names its kind.
func (r *Replica) itemOf(res *resource, object wire.Object) (_ item, err error) {
	var meta metav1.PartialObjectMetadata
	if err := object.Into(&meta); err != nil {
		return item{}, err
	}
	found := item{key: keyOf(res, meta.Namespace, meta.Name)}
	if apicall.IsElection(res.GroupResource(), meta.Namespace) || meta.Annotations[LeaderAnnotation] != "" {
		return found, nil
	}
	apiVersion := schema.GroupVersion{Group: res.Group, Version: res.originVersion}.String()
	switch {
	case object.Protobuf:
		envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: res.kind}, Raw: object.Data}).Marshal()
		found.value = slices.Concat([]byte("k8s\x00"), envelope)
		return found, err
	case meta.Kind == "":
		found.value = fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, apiVersion, res.kind, object.Data[1:])
	default:
		found.value = slices.Clone(object.Data)
	}
	if r.webhooks && res.Group == admissionv1.GroupName {
		found.value, err = muted(found.value)
	}
	return found, err
}

// readByAdmission is what the API server's own admission reads in order to default or refuse a write.
var readByAdmission = map[string][]*resource{
	"pods": {
		builtIn("", "LimitRange", "limitranges", true), builtIn("scheduling.k8s.io", "PriorityClass", "priorityclasses", false),
		builtIn("node.k8s.io", "RuntimeClass", "runtimeclasses", false),
	},
	"pods/eviction":               {builtIn("policy", "PodDisruptionBudget", "poddisruptionbudgets", true)},
	"persistentvolumeclaims":      {builtIn("", "LimitRange", "limitranges", true), builtIn("storage.k8s.io", "StorageClass", "storageclasses", false)},
	"ingresses.networking.k8s.io": {builtIn("networking.k8s.io", "IngressClass", "ingressclasses", false)},
}

// copyForWrite copies what admission reads in order to judge a write. A user who may not read that still gets a plan, with fewer
// defaults.
func (r *Replica) copyForWrite(res *resource, subresource, namespace string) error {
	if namespace != "" {
		err := r.copyObject(namespaces, "", namespace)
		if apierrors.IsForbidden(err) {
			standIn, _ := json.Marshal(namespace) // A string always encodes.
			value := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%s},"status":{"phase":"Active"}}`, standIn)
			err = r.store.add(r.ctx, item{key: keyOf(namespaces, "", namespace), value: value})
		}
		if err != nil {
			return err
		}
	}
	written := res.GroupResource().String()
	reads := readByAdmission[written]
	if subresource != "" {
		reads = slices.Concat(reads, readByAdmission[written+"/"+subresource])
	}
	for _, read := range reads {
		key := listKey{resource: read.GroupResource()}
		if read.namespaced {
			key.namespace = namespace
		}
		_, err := r.lists.do(key, func() (struct{}, error) {
			before := r.activity.copied.Load()
			if err := r.copyPages(read, key); err != nil || r.activity.copied.Load() == before {
				return struct{}{}, err
			}
			return struct{}{}, r.awaitInformers()
		})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// awaitInformers gives admission's own watches a moment to see what was copied. Nothing tells when they have.
func (r *Replica) awaitInformers() error {
	select {
	case <-time.After(100 * time.Millisecond):
	case <-r.ctx.Done():
	}
	return r.ctx.Err()
}
