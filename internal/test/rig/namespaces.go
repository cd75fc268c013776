package rig

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

var namespaces = kube.Resource[corev1.Namespace]{Kind: kube.Kind{Version: "v1", Name: "Namespace", Plural: "namespaces"}}

// IsNamespace holds for the kind Namespace.
func IsNamespace(kind kube.Kind) bool { return kind.String() == namespaces.String() }

// EnsureNamespace creates a namespace unless it exists or name is empty.
func (c *Cluster) EnsureNamespace(t testing.TB, name string) {
	t.Helper()
	if _, done := c.done.Load("namespace " + name); done || name == "" {
		return
	}
	_, err := namespaces.Create(t.Context(), c.Client(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, "")
	if !apierrors.IsAlreadyExists(err) {
		require.NoError(t, err)
	}
	c.done.Store("namespace "+name, true)
}

// useNamespace makes a namespace part of the world.
func (w *World) useNamespace(name string) {
	w.Helper()
	w.usedNamespaces.Store(name, true)
	w.EnsureNamespace(w, name)
}

func (w *World) hasUsed(namespace string) bool {
	_, used := w.usedNamespaces.Load(namespace)
	return used
}

func (w *World) tracksNamespaces() bool { return slices.ContainsFunc(w.Kinds(), IsNamespace) }

// removeNamespaces removes all that are neither built in nor spared.
func (w *World) removeNamespaces(ctx context.Context, spared func(name string) bool) error {
	all, err := w.Objects(ctx, namespaces.Kind, "")
	if err != nil {
		return err
	}
	return function.TryAll(ctx, all, func(namespace unstructured.Unstructured) error {
		if w.IsBuiltIn(&namespace) || spared(namespace.GetName()) {
			return nil
		}
		return w.removeNamespace(ctx, namespace.GetName())
	})
}

// emptyNamespace does the first half of the namespace controller's work.
func (w *World) emptyNamespace(name string) error {
	return function.TryAll(w.Context(), w.Kinds(), func(kind kube.Kind) error {
		if !kind.Namespaced {
			return nil
		}
		objects, err := w.Objects(w.Context(), kind, name)
		if err != nil {
			return err
		}
		return w.removeAll(w.Context(), kind, objects)
	})
}

// removeNamespace deletes a namespace, and lifts the finalizers that would keep it terminating.
func (c *Cluster) removeNamespace(ctx context.Context, name string) error {
	client := c.Dynamic(namespaces.Kind, "")
	if err := c.remove(ctx, namespaces.Kind, "", name); err != nil {
		return err
	}
	c.done.Delete("namespace " + name)
	terminating, err := client.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		unstructured.RemoveNestedField(terminating.Object, "spec", "finalizers")
		_, err = client.Update(ctx, terminating, metav1.UpdateOptions{}, "finalize")
	}
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("finalize the namespace %s: %w", name, err)
	}
	return c.awaitForgotten(ctx, name)
}

// awaitForgotten waits for the cache that admission reads. While that shows the
// namespace as terminating, nothing could be created in a successor.
func (c *Cluster) awaitForgotten(ctx context.Context, namespace string) error {
	probe := &unstructured.Unstructured{}
	probe.SetAPIVersion(kube.ConfigMaps.APIVersion())
	probe.SetKind(kube.ConfigMaps.Name)
	probe.SetName("probe")
	return wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := c.Dynamic(kube.ConfigMaps.Kind, namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), nil
	})
}
