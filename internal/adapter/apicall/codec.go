package apicall

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/base/wire"
)

// Object is an object of any kind.
type Object = unstructured.Unstructured

// MetadataKind is the kind of an object that has only its metadata.
const MetadataKind = "PartialObjectMetadata"

const protobufMagic = "k8s\x00"

// Decode reads an object in JSON, YAML or protobuf.
func (c *Call) Decode(body []byte) (*Object, error) {
	if envelope, ok := bytes.CutPrefix(body, []byte(protobufMagic)); ok {
		return c.api.decodeProtobuf(envelope)
	}
	if !json.Valid(body) {
		var err error
		body, err = yaml.YAMLToJSON(body)
		if err != nil {
			// The parser's own error would quote the body.
			return nil, apierrors.NewBadRequest("the body is neither JSON, YAML nor protobuf")
		}
	}
	object := &Object{}
	err := utiljson.Unmarshal(body, &object.Object)
	if err != nil || object.Object == nil {
		return nil, apierrors.NewBadRequest("the body is not an object")
	}
	return object, nil
}

func (a *API) decodeProtobuf(data []byte) (*Object, error) {
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(data); err != nil {
		return nil, err
	}
	typed, err := a.newObject(envelope.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if err := (wire.Object{Data: envelope.Raw, Protobuf: true}).Into(typed); err != nil {
		return nil, err
	}
	typed.GetObjectKind().SetGroupVersionKind(envelope.GroupVersionKind())
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &Object{Object: content}, err
}

func (a *API) newObject(gvk schema.GroupVersionKind) (runtime.Object, error) {
	switch {
	case gvk.Kind == MetadataKind:
		return &metav1.PartialObjectMetadata{}, nil
	case a.Scheme != nil && a.Scheme.Recognizes(gvk):
		return a.Scheme.New(gvk)
	}
	return clientgoscheme.Scheme.New(gvk)
}

func decodeInto(body []byte, target any) error {
	item, err := wire.Unwrap(body)
	if err != nil {
		return err
	}
	return item.Into(target)
}

// MetadataOf is an object as a metadata-only client expects it.
func MetadataOf(object *Object) *Object {
	return &Object{Object: map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": MetadataKind, "metadata": object.Object["metadata"]}}
}

// Reply answers the call in the server's place. Every client reads JSON,
// whichever encoding it prefers.
func (c *Call) Reply(code int, value any) (*http.Response, error) {
	if object, ok := value.(*Object); ok && c.WantsMetadata() {
		value = MetadataOf(object)
	}
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return c.Response(code, runtime.ContentTypeJSON, body), nil
}

// Response is an answer to the call with a body that is encoded already.
func (c *Call) Response(code int, contentType string, body []byte) *http.Response {
	return &http.Response{
		Request: c.Request, StatusCode: code, Status: fmt.Sprintf("%d %s", code, http.StatusText(code)),
		Header: http.Header{"Content-Type": {contentType}}, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
}

// Fail answers with an API error as the server would. Any other error is the
// transport's own.
func (c *Call) Fail(err error) (*http.Response, error) {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return nil, err
	}
	status := failure.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return c.Reply(int(status.Code), status)
}

// Success is the answer to a write that returns no object.
func Success() metav1.Status {
	return metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}
}
