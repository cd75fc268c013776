package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/host/apicall"
)

// Serve answers as the cluster's API server, until the copy stops.
func (r *Replica) Serve(listener net.Listener) error {
	certificate, err := tls.X509KeyPair(r.KeyPair())
	if err != nil {
		return err
	}
	context.AfterFunc(r.ctx, apicall.Serve(listener, certificate, http.HandlerFunc(r.serve)))
	return nil
}

func (r *Replica) serve(w http.ResponseWriter, request *http.Request) {
	c, isResource := apicall.Parse(request)
	switch asked := request.URL.Path; {
	case !apicall.Bears(request, r.token):
		fail(w, apierrors.NewUnauthorized("use the token of the kubeconfig or of the service account"))
	case path.Clean("/"+asked) != strings.TrimSuffix(asked, "/") && asked != "/":
		fail(w, apierrors.NewBadRequest("the path is not clean"))
	case !isResource && request.Method == http.MethodGet:
		r.serveDiscovery(w, request)
	case !isResource:
		fail(w, apierrors.NewMethodNotSupported(c.GroupResource(), request.Method))
	default:
		answered := r.activity.begin(c)
		defer answered()
		if err := r.serveResource(w, request, c, answered); err != nil {
			fail(w, err)
		}
	}
}

// serveResource calls answered once a watch has begun.
func (r *Replica) serveResource(w http.ResponseWriter, request *http.Request, c apicall.Call, answered func()) error {
	if c.ReachesBeyond() {
		return r.block(c)
	}
	if c.Query.Has("sendInitialEvents") {
		// An informer then lists in pages, which takes far less memory.
		return apierrors.NewBadRequest("list first, and then watch")
	}
	res, err := r.resolve(c.GroupVersionResource)
	switch {
	case errors.Is(err, errNotServed):
		r.local.forward(w, request, nil)
		return nil
	case err != nil:
		return r.unreadable(c.GroupResource().String(), err)
	case res.aggregated:
		return r.serveAggregated(w, request, c, answered)
	case c.GroupResource().String() == "bindings":
		// A binding has the name of the pod that it changes.
		return r.serveWrite(w, request, c, pods)
	case !res.stored:
		if asksAboutOthers(c) {
			r.noteUnseen("the cluster's answer to %s: the copy knows none of its users", c)
		}
		r.local.forward(w, request, nil)
		return nil
	case c.Method != http.MethodGet:
		return r.serveWrite(w, request, c, res)
	case c.Name != "":
		err = r.copyObject(res, c.Namespace, c.Name)
	default:
		err = r.copyList(res, c.Namespace, c.Query)
	}
	if err != nil {
		return r.unreadable(c.String(), err)
	}
	r.local.forward(w, request, func(response *http.Response) error {
		if c.Watch && !c.IsElection() && !c.IsEvent() {
			response.Body = events{response.Body, r.activity, answered}
			if !r.beginsWithObjects(c, res) {
				answered()
			}
		}
		return nil
	})
	return nil
}

// beginsWithObjects reports whether a watch has yet to send what is there, which takes long if that is much.
func (r *Replica) beginsWithObjects(c apicall.Call, res *resource) bool {
	if version := c.Query.Get("resourceVersion"); c.Name != "" || (version != "" && version != "0") {
		return false
	}
	var first metav1.List
	query := url.Values{"labelSelector": c.Query["labelSelector"], "fieldSelector": c.Query["fieldSelector"], "limit": {"1"}}
	return r.local.get(r.ctx, res.path(c.Namespace, ""), query, &first) == nil && len(first.Items) > 0
}

// serveAggregated lets a client read an API that the copy cannot hold, such as metrics.
func (r *Replica) serveAggregated(w http.ResponseWriter, request *http.Request, c apicall.Call, answered func()) error {
	switch {
	case c.Method != http.MethodGet || c.Subresource != "":
		return r.block(c)
	case c.Watch:
		// A watch on which nothing happens keeps an informer from listing without end.
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = http.NewResponseController(w).Flush() // The client has gone.
		answered()
		<-request.Context().Done()
		return nil
	}
	query := url.Values{}
	for _, name := range []string{"labelSelector", "fieldSelector", "limit", "continue"} {
		if c.Query.Has(name) {
			query.Set(name, c.Query.Get(name))
		}
	}
	request.URL.RawQuery = query.Encode()
	r.askCluster(w, request, c.String(), func(code int) bool { return code >= http.StatusBadRequest && code != http.StatusNotFound })
	return nil
}

// askCluster passes a read on to the cluster. It notes a failure as unseen, since a client may carry on as if there were nothing
// to read.
func (r *Replica) askCluster(w http.ResponseWriter, request *http.Request, what string, isFailure func(code int) bool) {
	answered := false
	r.origin.forward(w, request, func(response *http.Response) error {
		answered = true
		if isFailure(response.StatusCode) {
			r.noteUnseen("%s, for which the cluster answered %s", what, response.Status)
		}
		return nil
	})
	if !answered && request.Context().Err() == nil {
		r.noteUnseen("%s, for which the cluster gave no answer", what)
	}
}

func (r *Replica) block(c apicall.Call) error {
	r.noteUnseen("what a call to %s would do: it was blocked", c)
	return apierrors.NewForbidden(c.GroupResource(), c.Name, errors.New("a plan blocks this call"))
}

// unreadable notes a failed read as unseen, and returns its error. A selector that the cluster rejects is the client's own
// mistake, and is not noted.
func (r *Replica) unreadable(what string, err error) error {
	if !apierrors.IsBadRequest(err) {
		r.noteUnseen("%s: %v", what, err)
	}
	return err
}

func fail(w http.ResponseWriter, err error) {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewServiceUnavailable(fmt.Sprint("the copy of the cluster: ", err))
	}
	apicall.Fail(w, failure)
}

// asksAboutOthers reports whether a call asks who somebody else is, or what they may do.
func asksAboutOthers(c apicall.Call) bool {
	return slices.Contains([]string{"tokenreviews", "subjectaccessreviews", "localsubjectaccessreviews"}, c.Resource)
}
