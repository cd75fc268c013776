package replica

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/wire"
	"lull.dev/lull/internal/host/apicall"
)

// server is the cluster's API server, or the copy's.
type server struct {
	client *rest.RESTClient
	url    *url.URL
}

func connect(config *rest.Config) (*server, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	config.NegotiatedSerializer = metainternalscheme.Codecs.WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	return &server{client: client, url: address}, err
}

// readOnly gives credentials through which only a get or a list can pass,
// whatever the rest of this package may ask of them.
func readOnly(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return reads{next} })
	return config
}

type reads struct{ next http.RoundTripper }

func (r reads) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet || request.Header.Get("Upgrade") != "" || request.URL.Query().Has("watch") {
		return nil, errors.New("a plan only gets and lists the cluster")
	}
	return r.next.RoundTrip(request)
}

func (s *server) request(path string, query url.Values, accept string) *rest.Request {
	request := s.client.Get().AbsPath(path).SetHeader("Accept", accept)
	for name := range query {
		if value := query.Get(name); value != "" {
			request.Param(name, value)
		}
	}
	return request
}

// raw is the body of an answer, or the server's own error.
func raw(result rest.Result) ([]byte, error) {
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func (s *server) get(ctx context.Context, path string, query url.Values, into any) error {
	body, err := raw(s.request(path, query, runtime.ContentTypeJSON).Do(ctx))
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(body, into)
}

// list visits each object of a list, a page at a time.
func (s *server) list(ctx context.Context, path string, query url.Values, accept string, visit func(wire.Object) error) error {
	query.Set("limit", strconv.Itoa(pageSize))
	for {
		body, err := s.request(path, query, accept).Stream(ctx)
		if err != nil {
			return err
		}
		page, err := wire.ReadList(body, visit)
		_ = body.Close()
		if err != nil || page.Continue == "" {
			return err
		}
		query.Set("continue", page.Continue)
	}
}

// find is get that gives nil for what is missing.
func find[T any](ctx context.Context, s *server, path string) (*T, error) {
	object := new(T)
	err := s.get(ctx, path, nil, object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return object, nil
}

// forward passes a request on under this server's credentials, and none of the client's.
// inspect, if set, sees the answer first.
func (s *server) forward(w http.ResponseWriter, request *http.Request, inspect func(*http.Response) error) {
	proxy := httputil.ReverseProxy{
		Transport: s.client.Client.Transport, FlushInterval: -1, ModifyResponse: inspect, ErrorLog: apicall.Silent,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(s.url)
			r.Out.Header = http.Header{}
			for _, name := range []string{"Accept", "Content-Type", "User-Agent"} {
				if value := r.In.Header.Get(name); value != "" {
					r.Out.Header.Set(name, value)
				}
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) },
	}
	proxy.ServeHTTP(w, request)
}
