package forecast

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"lull.dev/lull/shared/function"
)

const accessTimeout = 30 * time.Second

// obstacle says why a watch cannot be followed, or gives "" if it can.
func obstacle(ctx context.Context, client dynamic.Interface, watch function.Watch) (string, error) {
	namespaces := watch.Namespaces
	if len(namespaces) == 0 || !watch.Kind.Namespaced {
		namespaces = []string{metav1.NamespaceAll}
	}
	resource := schema.GroupVersionResource{Group: watch.Kind.Group, Version: watch.Kind.Version, Resource: watch.Kind.Plural}
	for _, namespace := range slices.Sorted(slices.Values(namespaces)) {
		err := listAndWatch(ctx, client.Resource(resource).Namespace(namespace))
		switch {
		case apierrors.IsNotFound(err):
			return fmt.Sprintf("the cluster does not serve %s", watch.Kind), nil
		case apierrors.IsForbidden(err) && namespace != "":
			return fmt.Sprintf("it is forbidden to list or watch %s in %s", watch.Kind, namespace), nil
		case apierrors.IsForbidden(err):
			return fmt.Sprintf("it is forbidden to list or watch %s", watch.Kind), nil
		case err != nil:
			return "", fmt.Errorf("watch %s: %w", watch.Kind, err)
		}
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
