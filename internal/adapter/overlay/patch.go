package overlay

import (
	"encoding/json"
	"mime"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"lull.dev/lull/internal/adapter/apicall"
)

func (w *write) patchType() types.PatchType {
	mediaType, _, _ := mime.ParseMediaType(w.Request.Header.Get("Content-Type")) // A bad one is of no known type.
	return types.PatchType(mediaType)
}

func (w *write) isApply() bool { return w.patchType() == types.ApplyYAMLPatchType }

// wanted is the object that an update or a patch asks for, before defaults.
func (w *write) wanted(before *apicall.Object) (*apicall.Object, error) {
	if w.Request.Method == http.MethodPatch && !w.isApply() {
		return w.patched(before)
	}
	sent, err := w.Sent()
	if err != nil || !w.isApply() || w.Subresource == "scale" {
		return sent, err
	}
	if err := w.checkPreconditions(before, sent.GetUID(), sent.GetResourceVersion()); err != nil {
		return nil, err
	}
	return w.schema.apply(w.Call, before, sent)
}

func (w *write) patched(before *apicall.Object) (*apicall.Object, error) {
	original, err := json.Marshal(before.Object)
	if err != nil {
		return nil, err
	}
	typed, notBuiltIn := clientgoscheme.Scheme.New(before.GroupVersionKind())
	var patched []byte
	patchType := w.patchType()
	switch {
	case patchType == types.MergePatchType:
		patched, err = jsonpatch.MergePatch(original, w.Body)
	case patchType == types.JSONPatchType:
		patched, err = applyJSONPatch(original, w.Body)
	case patchType == types.StrategicMergePatchType && notBuiltIn == nil:
		patched, err = strategicpatch.StrategicMergePatch(original, w.Body, typed)
	default:
		return nil, w.rejection(http.StatusUnsupportedMediaType)
	}
	// The library's error may quote values, which the server's does not.
	if err != nil {
		return nil, w.rejection(http.StatusUnprocessableEntity)
	}
	return w.Decode(patched)
}

func (w *write) rejection(code int) error {
	return apierrors.NewGenericServerResponse(code, http.MethodPatch, w.GroupResource(), w.Name, "the patch does not apply", 0, false)
}

func applyJSONPatch(original, operations []byte) ([]byte, error) {
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	return patch.Apply(original)
}
