package rig

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// track notes a kind whose objects the world may make or change.
func (w *World) track(kind kube.Kind) {
	w.mu.Lock()
	_, known := w.kinds[kind.String()]
	w.kinds[kind.String()] = kind
	w.mu.Unlock()
	if known {
		return
	}
	require.NoError(w, w.noteBuiltIns(w.Context(), kind))
	if IsNamespace(kind) {
		// Worlds that never look at Namespaces leave theirs for the next.
		require.NoError(w, w.removeNamespaces(w.Context(), w.hasUsed))
	}
}

// Objects lists a kind in a namespace, or in all. A kind that is not served, or
// that like a TokenReview is never stored, has none.
func (c *Cluster) Objects(ctx context.Context, kind kube.Kind, namespace string) ([]unstructured.Unstructured, error) {
	list, err := c.Dynamic(kind, namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", kind, err)
	}
	return list.Items, nil
}

var accountName = regexp.MustCompile(`^rig-[0-9a-f]{12}$`)

// IsBuiltIn holds for what every world starts with: the API server's own
// objects, the functions' namespace and accounts, and the installed CRDs.
func (c *Cluster) IsBuiltIn(object *unstructured.Unstructured) bool {
	switch object.GetKind() {
	case kube.Events.Name:
		return false
	case "CustomResourceDefinition":
		return c.hasCRD(object.GetName())
	case namespaces.Name:
		if object.GetName() == Namespace {
			return true
		}
	}
	return accountName.MatchString(object.GetName()) || slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && isServer(entry)
	})
}

// isServer holds for the fields that the API server itself wrote.
func isServer(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == "kube-apiserver" || strings.HasPrefix(entry.Manager, "api-priority-and-fairness")
}

// noteBuiltIns keeps a kind's built-in objects as they are before any world has changed them.
func (c *Cluster) noteBuiltIns(ctx context.Context, kind kube.Kind) error {
	_, noted := c.builtIns.Load(kind.String())
	// The server keeps renewing its own Lease.
	if noted || kind.Custom || kind == kube.Leases.Kind {
		return nil
	}
	objects, err := c.Objects(ctx, kind, "")
	if err != nil {
		return err
	}
	c.builtIns.LoadOrStore(kind.String(), slices.DeleteFunc(objects, func(o unstructured.Unstructured) bool { return !c.IsBuiltIn(&o) }))
	return nil
}

// restoreBuiltIns undoes changes such as a label on the namespace "default".
func (c *Cluster) restoreBuiltIns(ctx context.Context, kind kube.Kind, live []unstructured.Unstructured) error {
	noted, _ := c.builtIns.Load(kind.String())
	originals, _ := noted.([]unstructured.Unstructured)
	for i, original := range originals {
		at := slices.IndexFunc(live, func(o unstructured.Unstructured) bool {
			return o.GetNamespace() == original.GetNamespace() && o.GetName() == original.GetName()
		})
		if at >= 0 && live[at].GetResourceVersion() == original.GetResourceVersion() {
			continue
		}
		client, wanted := c.Dynamic(kind, original.GetNamespace()), original.DeepCopy()
		wanted.SetUID("")
		wanted.SetResourceVersion("")
		var restored *unstructured.Unstructured
		var err error
		if at >= 0 {
			wanted.SetResourceVersion(live[at].GetResourceVersion())
			restored, err = client.Update(ctx, wanted, metav1.UpdateOptions{FieldManager: "kube-apiserver"})
		} else {
			restored, err = client.Create(ctx, wanted, metav1.CreateOptions{FieldManager: "kube-apiserver"})
		}
		if err != nil {
			return fmt.Errorf("restore %s: %w", kind.Ref(original.GetNamespace(), original.GetName()), err)
		}
		originals[i] = *restored
	}
	return nil
}

// empty leaves the cluster as the world found it.
func (w *World) empty() {
	ctx := context.Background()
	require.NoError(w, function.TryAll(ctx, w.Kinds(), func(kind kube.Kind) error {
		objects, err := w.Objects(ctx, kind, "")
		if err != nil {
			return err
		}
		if IsNamespace(kind) {
			return w.restoreBuiltIns(ctx, kind, objects)
		}
		return function.Join(w.restoreBuiltIns(ctx, kind, objects), w.removeAll(ctx, kind, objects))
	}), "clean up after the scenario")
	if w.tracksNamespaces() {
		require.NoError(w, w.removeNamespaces(ctx, func(string) bool { return false }), "clean up after the scenario")
	}
}

// removeAll spares what is built in.
func (c *Cluster) removeAll(ctx context.Context, kind kube.Kind, objects []unstructured.Unstructured) error {
	return function.TryAll(ctx, objects, func(object unstructured.Unstructured) error {
		if c.IsBuiltIn(&object) {
			return nil
		}
		if len(object.GetFinalizers()) == 0 {
			return kube.IgnoreNotFound(c.Dynamic(kind, object.GetNamespace()).Delete(ctx, object.GetName(), atOnce()))
		}
		return kube.IgnoreNotFound(c.remove(ctx, kind, object.GetNamespace(), object.GetName()))
	})
}

// atOnce names a policy because a Job's default is to orphan its pods, which
// adds a finalizer that only the garbage collector removes.
func atOnce() metav1.DeleteOptions {
	return metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
}
