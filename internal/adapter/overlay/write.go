package overlay

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/adapter/apicall"
	"lull.dev/lull/shared/kube"
)

// firstVersion is above any resourceVersion that a server has given out.
const firstVersion = 1 << 60

// Outcome is what the server would have done with a write.
type Outcome struct {
	Code  int
	Reply any
	Edits []apicall.Edit
}

// write is one call under way, with the overlay locked.
type write struct {
	*apicall.Call
	overlay *Overlay
	kind    apicall.Type
	schema  *kindSchema
}

// Write holds a write back. Its error is an API error wherever the server's would be.
func (o *Overlay) Write(call *apicall.Call) (Outcome, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	kind, err := call.Type()
	if err != nil {
		return Outcome{}, err
	}
	w := &write{Call: call, overlay: o, kind: kind}
	outcome, err := w.dispatch()
	if call.IsDryRun() {
		outcome.Edits = nil
	}
	return outcome, err
}

func (w *write) dispatch() (Outcome, error) {
	method := w.Request.Method
	switch {
	case method == http.MethodDelete && w.Name == "":
		return w.deleteCollection()
	case method == http.MethodDelete, w.Subresource == "eviction":
		return w.deleteOne()
	case method == http.MethodPost && w.Subresource != "":
		return w.postSubresource()
	}
	var err error
	w.schema, err = w.overlay.schemas.of(w.Call, w.kind)
	switch {
	case err != nil:
		return Outcome{}, err
	case method == http.MethodPost:
		return w.post()
	}
	return w.putOrPatch()
}

func (w *write) store(object *apicall.Object, gone bool) {
	if w.IsDryRun() {
		return
	}
	target := w.Named(object.GetNamespace(), object.GetName())
	w.overlay.serial++
	w.overlay.objects[target] = nil
	if !gone {
		object.SetResourceVersion(strconv.Itoa(firstVersion + w.overlay.serial))
		w.overlay.objects[target] = object
	}
}

func (w *write) refOf(object *apicall.Object) kube.Ref {
	return w.kind.Ref(object.GetNamespace(), object.GetName())
}

// existing is the object that the call names.
func (w *write) existing() (*apicall.Object, error) {
	object, err := w.overlay.current(w.Call, w.Target)
	if err == nil && object == nil {
		return nil, notFound(w.Call)
	}
	return object, err
}

func (w *write) post() (Outcome, error) {
	sent, err := w.Sent()
	if err != nil {
		return Outcome{}, err
	}
	if sent.GetResourceVersion() != "" {
		return Outcome{}, apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
	}
	if err := w.chooseName(sent); err != nil {
		return Outcome{}, err
	}
	return w.create(sent, w.schema.track(w.Call, w.blank(), sent.DeepCopy()))
}

func (w *write) chooseName(object *apicall.Object) error {
	const maxPrefix = 58
	switch {
	case object.GetName() != "":
		taken, err := w.overlay.current(w.Call, w.Named(w.Namespace, object.GetName()))
		if taken != nil {
			return apierrors.NewAlreadyExists(w.GroupResource(), object.GetName())
		}
		// An account may be allowed to create what it cannot read.
		if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
			return nil
		}
		return err
	case object.GetGenerateName() == "":
		return apierrors.NewBadRequest("name or generateName is required")
	}
	// As long as a generated name, and no real one, since the server never uses the digit 0.
	w.overlay.names++
	object.SetName(fmt.Sprintf("%.*s%05d", maxPrefix, object.GetGenerateName(), w.overlay.names))
	return nil
}

func (w *write) blank() *apicall.Object {
	object := &apicall.Object{}
	object.SetGroupVersionKind(w.kind.GVK())
	return object
}

func (w *write) create(sent, object *apicall.Object) (Outcome, error) {
	object.SetGroupVersionKind(w.kind.GVK())
	if w.kind.HasStatus && w.kind.Kind != kube.Nodes.Kind {
		delete(object.Object, "status")
	}
	if w.kind.Kind == kube.Pods.Kind {
		object.Object["status"] = tree{"phase": string(corev1.PodPending)}
	}
	if err := w.schema.complete(object, nil); err != nil {
		return Outcome{}, err
	}
	object.SetUID(types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012d", w.overlay.serial)))
	object.SetCreationTimestamp(metav1.Now())
	if w.kind.Group != "" || w.kind.Kind == kube.Pods.Kind {
		object.SetGeneration(1)
	}
	w.store(object, false)
	edit := apicall.Edit{Verb: kube.Create, Object: w.refOf(object), After: object, Sent: sent}
	return Outcome{Code: http.StatusCreated, Reply: object, Edits: []apicall.Edit{edit}}, nil
}

func (w *write) putOrPatch() (Outcome, error) {
	before, err := w.existing()
	if apierrors.IsNotFound(err) && w.isApply() && w.Subresource == "" {
		return w.createByApply()
	}
	if err != nil {
		return Outcome{}, err
	}
	// Both sides must be in one form, or the form would show as a change.
	before = before.DeepCopy()
	if err := normalise(before); err != nil {
		return Outcome{}, err
	}
	if w.Subresource == "scale" {
		return w.scale(before)
	}
	wanted, err := w.wanted(before)
	if err != nil {
		return Outcome{}, err
	}
	return w.update(before, wanted)
}

func (w *write) createByApply() (Outcome, error) {
	sent, err := w.Sent()
	if err != nil {
		return Outcome{}, err
	}
	object, err := w.schema.apply(w.Call, w.blank(), sent.DeepCopy())
	if err != nil {
		return Outcome{}, err
	}
	return w.create(sent, object)
}

func (w *write) update(before, wanted *apicall.Object) (Outcome, error) {
	if err := w.checkPreconditions(before, wanted.GetUID(), wanted.GetResourceVersion()); err != nil {
		return Outcome{}, err
	}
	after := w.heeded(before, wanted)
	if err := w.schema.complete(after, before); err != nil {
		return Outcome{}, err
	}
	if !w.isApply() {
		after = w.schema.track(w.Call, before, after)
	}
	edit := apicall.Edit{Verb: kube.Patch, Object: w.refOf(before), Subresource: w.Subresource, Before: before, After: after}
	if edit.IsEmpty() {
		return Outcome{Code: http.StatusOK, Reply: before}, nil
	}
	if before.GetGeneration() > 0 && !reflect.DeepEqual(specOf(before), specOf(after)) {
		after.SetGeneration(before.GetGeneration() + 1)
	}
	w.store(after, after.GetDeletionTimestamp() != nil && len(before.GetFinalizers()) > 0 && len(after.GetFinalizers()) == 0)
	return Outcome{Code: http.StatusOK, Reply: after, Edits: []apicall.Edit{edit}}, nil
}

func (w *write) checkPreconditions(object *apicall.Object, uid types.UID, version string) error {
	if uid != "" && uid != object.GetUID() || version != "" && version != object.GetResourceVersion() {
		return apierrors.NewConflict(w.GroupResource(), object.GetName(), errors.New("the object has been modified"))
	}
	return nil
}

// heeded is the part of wanted that the server would take, over the rest of before.
func (w *write) heeded(before, wanted *apicall.Object) *apicall.Object {
	if w.Subresource == "status" {
		after := before.DeepCopy()
		copyFields(after.Object, wanted.Object, "status")
		copyFields(at(after.Object, "metadata"), at(wanted.Object, "metadata"), "managedFields")
		return after
	}
	kept := before.DeepCopy()
	copyFields(wanted.Object, kept.Object, "apiVersion", "kind")
	copyFields(ensure(wanted.Object, "metadata"), at(kept.Object, "metadata"),
		"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
	if w.kind.HasStatus && w.Subresource != "approval" {
		copyFields(wanted.Object, kept.Object, "status")
	}
	return wanted
}

// specOf is the part of an object that its generation counts.
func specOf(object *apicall.Object) tree {
	spec := maps.Clone(object.Object)
	delete(spec, "metadata")
	delete(spec, "status")
	return spec
}
