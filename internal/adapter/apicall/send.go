package apicall

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/base/wire"
)

// Answer is a response that has been read whole. Its Body can be read again.
type Answer struct {
	*http.Response
	Data []byte
}

// Err is the API error in the answer, if it is one.
func (a Answer) Err() error {
	if a.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	var status metav1.Status
	if err := decodeInto(a.Data, &status); err != nil || status.Status != metav1.StatusFailure {
		return apierrors.NewGenericServerResponse(a.StatusCode, "call", metav1.Unversioned.WithResource("").GroupResource(), "", "", 0, true)
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// Forward sends the request as it is, and leaves the answer unread.
func (c *Call) Forward() (*http.Response, error) { return c.next.RoundTrip(c.withBody()) }

// Send sends the request as it is.
func (c *Call) Send() (Answer, error) { return c.send(c.withBody()) }

// SendDryRun asks the server what a create, update or patch would give.
func (c *Call) SendDryRun() (Answer, error) {
	request := c.withBody()
	query := request.URL.Query()
	query.Set("dryRun", metav1.DryRunAll)
	request.URL.RawQuery = query.Encode()
	return c.send(request)
}

// SendAccepting sends a read with another Accept header.
func (c *Call) SendAccepting(accept string) (Answer, error) {
	request := c.withBody()
	request.Header.Set("Accept", accept)
	return c.send(request)
}

func (c *Call) withBody() *http.Request {
	request := c.Request.Clone(c.Request.Context())
	request.Body = nil
	if len(c.Body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.Body)), nil }
		request.Body = io.NopCloser(bytes.NewReader(c.Body))
	}
	return request
}

func (c *Call) send(request *http.Request) (Answer, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return Answer{}, err
	}
	reread := *response
	reread.Body = io.NopCloser(bytes.NewReader(data))
	return Answer{Response: &reread, Data: data}, nil
}

// Fetch reads JSON from a path of the call's server.
func (c *Call) Fetch(path string, query url.Values) ([]byte, error) {
	request, err := http.NewRequestWithContext(c.Request.Context(), http.MethodGet, c.Server, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.URL.Path += "/" + path
	request.URL.RawQuery = query.Encode()
	request.Header = c.Request.Header.Clone()
	request.Header.Del("Content-Type")
	request.Header.Set("Accept", runtime.ContentTypeJSON)
	answer, err := c.send(request)
	if err != nil {
		return nil, err
	}
	return answer.Data, answer.Err()
}

// Get reads an object live. It is nil if there is none.
func (c *Call) Get(target Target) (*Object, error) {
	body, err := c.Fetch(target.path(), nil)
	switch {
	case err == nil:
		return c.Decode(body)
	case apierrors.IsNotFound(err):
		return nil, nil
	case !apierrors.IsForbidden(err):
		return nil, err
	}
	// A role that was written for a cache may allow list and not get.
	byName := fields.OneTermEqualSelector("metadata.name", target.Name)
	found, err := c.list(target.Named(target.Namespace, ""), url.Values{"fieldSelector": {byName.String()}})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Selected reads, live, the objects that a call on a collection selects.
func (c *Call) Selected() ([]*Object, error) {
	return c.list(c.Target, url.Values{"labelSelector": {c.Param("labelSelector")}, "fieldSelector": {c.Param("fieldSelector")}})
}

func (c *Call) list(collection Target, query url.Values) ([]*Object, error) {
	objectType, err := c.Type()
	if err != nil {
		return nil, err
	}
	var objects []*Object
	keep := func(item wire.Object) error {
		object := &Object{}
		err := item.Into(&object.Object)
		object.SetGroupVersionKind(objectType.GVK())
		objects = append(objects, object)
		return err
	}
	query.Set("limit", "500")
	for {
		body, err := c.Fetch(collection.path(), query)
		if err != nil {
			return nil, err
		}
		page, err := wire.ReadList(bytes.NewReader(body), keep)
		if err != nil || page.Continue == "" {
			return objects, err
		}
		query.Set("continue", page.Continue)
	}
}

// Sent is the object in the body of a create, update or apply.
func (c *Call) Sent() (*Object, error) {
	object, err := c.Decode(c.Body)
	if err != nil {
		return nil, err
	}
	object.SetNamespace(c.Namespace)
	object.SetName(cmp.Or(object.GetName(), c.Name))
	return object, nil
}
