package kube

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/ownership"
)

// Cluster is a process's connection to the API server. It is for lull's own
// runtime: a function is handed a [Client], and never sees it.
type Cluster struct {
	rest  *rest.RESTClient
	slots *semaphore.Weighted
}

// Connect prepares a connection, without calling the server. At most
// concurrency calls are in flight at once, which replaces client-go's limit of
// five calls a second.
func Connect(config *rest.Config, concurrency int) (*Cluster, error) {
	if concurrency < 1 {
		return nil, fmt.Errorf("concurrency is %d and must be at least 1", concurrency)
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.GroupVersion = &schema.GroupVersion{}
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.DisableCompression = true
	if config.UserAgent == "" {
		config.UserAgent = ownership.FieldManager
	}
	limitReceiveWindow(config)
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("configure the API client: %w", err)
	}
	return &Cluster{rest: client, slots: semaphore.NewWeighted(int64(concurrency))}, nil
}

func (c *Cluster) request(method string, kind Kind, namespace string) *rest.Request {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	request := c.rest.Verb(method)
	if kind.isSecret() {
		// client-go logs a policy's warnings, which may quote a value.
		request.WarningHandler(rest.NoWarnings{})
	}
	return request.
		AbsPath(root, kind.Group, kind.Version).
		NamespaceIfScoped(namespace, kind.Namespaced && namespace != "").
		Resource(kind.Plural)
}

func (c *Cluster) send(ctx context.Context, kind Kind, request *rest.Request) ([]byte, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.slots.Release(1)
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, explain(kind, err)
	}
	return result.Raw()
}
