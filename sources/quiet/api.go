package quiet

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// api opens lists and watches, and leaves their bodies unread.
type api struct {
	client *rest.RESTClient
	// url is the source of every event.
	url string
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
	return &api{client: client, url: server.String()}, nil
}

func (a *api) list(ctx context.Context, of selection, as form, limit int, next string) (io.ReadCloser, error) {
	return a.get(ctx, of, as.accept("List"), map[string]string{"limit": strconv.Itoa(limit), "continue": next})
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
