package quiet

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/wire"
)

// The transport buffers a page as fast as the server sends it, so only a few
// are read at once. A page that takes longer than a turn holds up no other.
const (
	pagesAtOnce = 2
	pageTurn    = 2 * time.Second
)

// api makes the source's calls to the API server.
type api struct {
	client *rest.RESTClient
	// url is the source of every event.
	url string
	// turns holds a token for each page that is being read.
	turns chan struct{}
}

func connect(config *rest.Config) (*api, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, 0
	config.GroupVersion = &schema.GroupVersion{}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.DisableCompression = true
	// A deprecated kind would be warned of at each renewal of its watch.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if config.UserAgent == "" {
		config.UserAgent = "lull-source"
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("configure the API client: %w", err)
	}
	server.User = nil
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("configure the API client: %w", err)
	}
	return &api{client: client, url: server.String(), turns: make(chan struct{}, pagesAtOnce)}, nil
}

// takeTurn waits until a page may be read, or ctx ends.
func (a *api) takeTurn(ctx context.Context) (release func()) {
	select {
	case a.turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	release = sync.OnceFunc(func() { <-a.turns })
	time.AfterFunc(pageTurn, release)
	return release
}

// list visits the objects of one page.
func (a *api) list(
	ctx context.Context, of selection, as form, options metav1.ListOptions, visit func(wire.Object) error,
) (metav1.ListMeta, error) {
	body, err := a.get(ctx, of, as.accept("List"), map[string]string{
		"limit": strconv.FormatInt(options.Limit, 10), "continue": options.Continue,
		"resourceVersion": options.ResourceVersion, "resourceVersionMatch": string(options.ResourceVersionMatch),
	})
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	page, err := wire.ReadList(body, visit)
	if err == nil && page.ResourceVersion == "" {
		err = fmt.Errorf("%w: a list has no resourceVersion", wire.ErrUnreadable)
	}
	return page, err
}

func (a *api) watch(ctx context.Context, of selection, as form, version string, length time.Duration) (io.ReadCloser, error) {
	return a.get(ctx, of, as.accept(""), map[string]string{
		"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": version,
		"timeoutSeconds": strconv.Itoa(int(length.Seconds())),
	})
}

func (a *api) get(ctx context.Context, of selection, accept string, query map[string]string) (io.ReadCloser, error) {
	root := "/apis"
	if of.kind.Group == "" {
		root = "/api"
	}
	request := a.client.Get().AbsPath(root, of.kind.Group, of.kind.Version).
		NamespaceIfScoped(of.namespace, of.namespace != "").Resource(of.kind.Plural).
		SetHeader("Accept", accept)
	query["labelSelector"], query["fieldSelector"] = of.labels, of.fieldSelector()
	for name, value := range query {
		if value != "" {
			request.Param(name, value)
		}
	}
	return request.Stream(ctx)
}
