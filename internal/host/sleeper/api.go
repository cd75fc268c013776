package sleeper

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/apicall"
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

// kindOf gives a resource's kind and scope, which its URL does not show.
func (c *apiClient) kindOf(ctx context.Context, resource schema.GroupVersionResource) (kube.Kind, error) {
	if kind, known := c.known[resource]; known {
		return kind, nil
	}
	body, err := c.client.Get().AbsPath(apicall.Root(resource.Group, resource.Version)).DoRaw(ctx)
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

// list reads the objects that a watch selects. A limit of zero reads them all.
func (c *apiClient) list(ctx context.Context, watch record.Watch, limit int, into metav1.ListInterface) error {
	body, err := c.client.Get().AbsPath(apicall.Root(watch.Group, watch.Version)).
		NamespaceIfScoped(watch.Namespace, watch.Namespace != "").Resource(watch.Resource).
		Param("labelSelector", watch.Selector).Param("fieldSelector", watch.FieldSelector).Param("limit", strconv.Itoa(limit)).DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("list %s: %w", watch.Of(), err)
	}
	return json.Unmarshal(body, into)
}

// releaseLease gives up the leader's Lease of an operator that has ended, so that the next run need not wait for it to expire. It
// uses get and update, since a role for leader election may allow nothing else.
func (c *apiClient) releaseLease(ctx context.Context, election proxy.Election) error {
	call := func(method string) *rest.Request {
		return c.client.Verb(method).AbsPath(apicall.Root(kube.Leases.Group, kube.Leases.Version)).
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
