package forecast

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/operate/bulk"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const accessTimeout = 30 * time.Second

// scope is a kind in one namespace, or in all.
type scope struct {
	kind      kube.Kind
	namespace string
}

func scopesOf(watch function.Watch) []scope {
	if len(watch.Namespaces) == 0 || !watch.Kind.Namespaced {
		return []scope{{watch.Kind, metav1.NamespaceAll}}
	}
	var scopes []scope
	for _, namespace := range slices.Sorted(slices.Values(watch.Namespaces)) {
		scopes = append(scopes, scope{watch.Kind, namespace})
	}
	return scopes
}

// obstacles say why a scope cannot be followed, or hold "" if it can.
type obstacles map[scope]string

// findObstacles tries each scope once, and all side by side. Functions share most of
// them, and hundreds of tries in a row would take seconds.
func findObstacles(ctx context.Context, cluster *rest.Config, watches []function.Watch) (obstacles, error) {
	unlimited := rest.CopyConfig(cluster)
	unlimited.QPS = -1
	client, err := dynamic.NewForConfig(unlimited)
	if err != nil {
		return nil, err
	}
	found := obstacles{}
	for _, watch := range watches {
		for _, s := range scopesOf(watch) {
			found[s] = ""
		}
	}
	scopes := slices.Collect(maps.Keys(found))
	reasons, err := bulk.Map(ctx, scopes, func(s scope) (string, error) { return s.obstacle(ctx, client) })
	for i, s := range scopes {
		found[s] = reasons[i]
	}
	return found, err
}

// to gives the first obstacle to a watch, or "".
func (o obstacles) to(watch function.Watch) string {
	for _, s := range scopesOf(watch) {
		if o[s] != "" {
			return o[s]
		}
	}
	return ""
}

func (s scope) obstacle(ctx context.Context, client dynamic.Interface) (string, error) {
	resource := schema.GroupVersionResource{Group: s.kind.Group, Version: s.kind.Version, Resource: s.kind.Plural}
	err := listAndWatch(ctx, client.Resource(resource).Namespace(s.namespace))
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("the cluster does not serve %s", s.kind), nil
	case apierrors.IsForbidden(err) && s.namespace != "":
		return fmt.Sprintf("it is forbidden to list or watch %s in %s", s.kind, s.namespace), nil
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("it is forbidden to list or watch %s", s.kind), nil
	case err != nil:
		return "", fmt.Errorf("watch %s: %w", s.kind, err)
	}
	return "", nil
}

// listAndWatch tries both verbs on as little as can be asked for.
func listAndWatch(ctx context.Context, objects dynamic.ResourceInterface) error {
	ctx, cancel := context.WithTimeout(ctx, accessTimeout)
	defer cancel()
	list, err := objects.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	watcher, err := objects.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		return err
	}
	watcher.Stop()
	return nil
}
