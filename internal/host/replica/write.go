package replica

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
)

// maxBodyBytes is above the API server's own limit, which then gives the error.
const maxBodyBytes = 8 << 20

// serveWrite notes how the objects of a write stand, and passes it on to the copy.
func (r *Replica) serveWrite(w http.ResponseWriter, request *http.Request, c apicall.Call, res *resource) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxBodyBytes))
	if err != nil {
		return apierrors.NewRequestEntityTooLargeError(err.Error())
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	if c.Method == http.MethodPost && c.Name == "" {
		c.Name = metadataIn(body).Name
	}
	// A leader that cannot renew its Lease exits.
	if !c.IsElection() {
		r.applying.RLock()
		defer r.applying.RUnlock()
	}
	written, err := r.prepareWrite(c, res)
	if err != nil {
		return r.unreadable(c.String(), err)
	}
	r.local.forward(w, request, func(response *http.Response) error {
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(answer))
		if err != nil || c.Query.Has("dryRun") {
			return err
		}
		if !c.IsEvent() {
			r.journal.noteRefusal(c.String(), refusalIn(c, response.StatusCode, answer))
		}
		if response.StatusCode >= http.StatusMultipleChoices || c.IsElection() {
			return nil
		}
		stored := metadataIn(answer)
		if written == nil && c.Method == http.MethodPost {
			written, err = r.track(res, c.Namespace, stored.Name, true)
		}
		isNews := written == nil || (!c.IsEvent() && stored.Annotations[LeaderAnnotation] == "" && r.journal.noteVersion(written, stored.ResourceVersion))
		if isNews {
			r.activity.touch()
		}
		return err
	})
	return nil
}

// prepareWrite gives the entry of the one object that a call names, if it does.
func (r *Replica) prepareWrite(c apicall.Call, res *resource) (*entry, error) {
	if err := r.copyForWrite(res, c.Subresource, c.Namespace); err != nil {
		return nil, err
	}
	switch {
	case c.IsElection():
		return nil, nil
	case c.Name != "":
		// An Event's name is new, and a user who may plan need not be able to read Events.
		return r.track(res, c.Namespace, c.Name, c.IsEvent() && c.Method == http.MethodPost)
	case c.Method != http.MethodDelete:
		return nil, nil
	}
	selectors := url.Values{"labelSelector": c.Query["labelSelector"], "fieldSelector": c.Query["fieldSelector"]}
	if err := r.copyList(res, c.Namespace, selectors); err != nil {
		return nil, err
	}
	var selected metav1.PartialObjectMetadataList
	if err := r.local.get(r.ctx, res.path(c.Namespace, ""), selectors, &selected); err != nil {
		return nil, err
	}
	for _, object := range selected.Items {
		if _, err := r.track(res, object.Namespace, object.Name, false); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// metadataIn is empty for a body that holds no object, which the server then judges.
func metadataIn(body []byte) (meta metav1.PartialObjectMetadata) {
	object, err := wire.Unwrap(body)
	if err == nil && !object.Protobuf {
		object.Data, err = yaml.ToJSON(object.Data)
	}
	if err != nil || object.Into(&meta) != nil {
		return metav1.PartialObjectMetadata{}
	}
	return meta
}

// refusalIn gives the cause of a refused write. It gives "" for a conflict or a missing object, which a controller meets in its
// ordinary work.
func refusalIn(c apicall.Call, code int, answer []byte) string {
	isOrdinary := code == http.StatusConflict || (code == http.StatusNotFound && c.Method != http.MethodPost)
	if code < http.StatusBadRequest || isOrdinary {
		return ""
	}
	var status metav1.Status
	if object, err := wire.Unwrap(answer); err == nil {
		_ = object.Into(&status) // The code is cause enough.
	}
	return cmp.Or(status.Message, http.StatusText(code))
}
