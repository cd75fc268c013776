package sleeper

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// apiClient makes the calls for which package kube has no kind or verb. One wake at a time uses it.
type apiClient struct {
	client *rest.RESTClient
	known  map[schema.GroupVersionResource]kube.Kind
}

func newAPIClient(config *rest.Config) (*apiClient, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.NegotiatedSerializer = -1, scheme.Codecs.WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	return &apiClient{client: client, known: map[schema.GroupVersionResource]kube.Kind{}}, err
}

func (c *apiClient) learn(kind kube.Kind) {
	c.known[schema.GroupVersionResource{Group: kind.Group, Version: kind.Version, Resource: kind.Plural}] = kind
}

// kindOf finds what a URL does not say.
func (c *apiClient) kindOf(ctx context.Context, resource schema.GroupVersionResource) (kube.Kind, error) {
	if kind, known := c.known[resource]; known {
		return kind, nil
	}
	body, err := c.client.Get().AbsPath(rootOf(resource.GroupVersion())).DoRaw(ctx)
	var served metav1.APIResourceList
	if err == nil {
		err = json.Unmarshal(body, &served)
	}
	if err != nil {
		return kube.Kind{}, fmt.Errorf("discover %s: %w", resource.GroupVersion(), err)
	}
	for _, each := range served.APIResources {
		c.learn(kube.Kind{Group: resource.Group, Version: resource.Version, Name: each.Kind, Plural: each.Name, Namespaced: each.Namespaced})
	}
	if kind, known := c.known[resource]; known {
		return kind, nil
	}
	return kube.Kind{}, fmt.Errorf("the cluster does not serve %s", resource.GroupResource())
}

func rootOf(api schema.GroupVersion) string {
	if api.Group == "" {
		return path.Join("/api", api.Version)
	}
	return path.Join("/apis", api.String())
}

// list reads what a watch selects, or with a limit the first few of that.
func (c *apiClient) list(ctx context.Context, watch record.Watch, limit int, into metav1.ListInterface) error {
	body, err := c.client.Get().AbsPath(rootOf(schema.GroupVersion{Group: watch.Group, Version: watch.Version})).
		NamespaceIfScoped(watch.Namespace, watch.Namespace != "").Resource(watch.Resource).
		Param("labelSelector", watch.Selector).Param("fieldSelector", watch.FieldSelector).Param("limit", strconv.Itoa(limit)).DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("list %s: %w", watch.Of(), err)
	}
	return json.Unmarshal(body, into)
}

// resign gives up the leader's Lease of a program that has ended, so that the next need not wait
// for it to expire. It reads and updates, since an elector's role may allow nothing else.
func (c *apiClient) resign(ctx context.Context, election proxy.Election) error {
	call := func(method string) *rest.Request {
		return c.client.Verb(method).AbsPath(rootOf(coordinationv1.SchemeGroupVersion)).
			Namespace(election.Namespace).Resource(kube.Leases.Plural).Name(election.Name)
	}
	var lease coordinationv1.Lease
	body, err := call(http.MethodGet).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &lease)
	}
	if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity != election.Holder {
		return err
	}
	lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(""), new(int32(1))
	body, _ = json.Marshal(lease) // It has just been decoded.
	_, err = call(http.MethodPut).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).DoRaw(ctx)
	return err
}
