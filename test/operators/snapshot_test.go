package operators

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// snapshot is a namespace at one revision of the cluster, by kind and then by name.
type snapshot []client.Object

// revision is that of the last write to anything in the cluster.
func (w *world) revision(ctx context.Context) (string, error) {
	var pods corev1.PodList
	err := w.List(ctx, &pods, client.InNamespace(metav1.NamespacePublic), client.Limit(1))
	return pods.ResourceVersion, err
}

func (w *world) snapshotAt(ctx context.Context, revision string) (s snapshot, _ error) {
	for _, kind := range w.operator.kinds {
		list := kind.DeepCopyObject().(client.ObjectList)
		exactly := &metav1.ListOptions{ResourceVersion: revision, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
		if err := w.List(ctx, list, &client.ListOptions{Namespace: w.operator.name, Raw: exactly}); err != nil {
			return nil, err
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			gvk, err := apiutil.GVKForObject(item, scheme)
			item.GetObjectKind().SetGroupVersionKind(gvk)
			s = append(s, item.(client.Object))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (w *world) snapshot(ctx context.Context) (snapshot, error) {
	revision, err := w.revision(ctx)
	if err != nil {
		return nil, err
	}
	return w.snapshotAt(ctx, revision)
}

// all gives the objects of one type.
func all[T client.Object](s snapshot) (objects []T) {
	for _, object := range s {
		if typed, ok := object.(T); ok {
			objects = append(objects, typed)
		}
	}
	return objects
}

func (s snapshot) where(keep func(client.Object) bool) snapshot {
	return slices.DeleteFunc(slices.Clone(s), func(object client.Object) bool { return !keep(object) })
}

func (s snapshot) ownedBy(owner client.Object) snapshot {
	return s.where(func(object client.Object) bool {
		return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
	})
}

func (s snapshot) labelled(key, value string) snapshot {
	return s.where(func(object client.Object) bool { return object.GetLabels()[key] == value })
}

func (s snapshot) hasPod(name string) bool {
	return slices.ContainsFunc(all[*corev1.Pod](s), func(pod *corev1.Pod) bool { return pod.Name == name })
}

// versions has the resourceVersion of each object, so it changes with any write.
func (s snapshot) versions() map[string]string {
	versions := map[string]string{}
	for _, object := range s {
		versions[nameOf(object)] = object.GetResourceVersion()
	}
	return versions
}

func kindOf(object runtime.Object) string {
	gvk, _ := apiutil.GVKForObject(object, scheme) // The scheme has every kind in use.
	return gvk.Kind
}

func nameOf(object client.Object) string { return kindOf(object) + "/" + object.GetName() }

func isTerminating(object client.Object) bool { return object.GetDeletionTimestamp() != nil }
