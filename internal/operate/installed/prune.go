package installed

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/kube"
)

// Leftovers are what was rendered earlier for the file's functions, in any
// namespace, and is not now. `kubectl apply` leaves those in force.
func (in *Installation) Leftovers(ctx context.Context) ([]Owned, error) {
	rendered, owned, err := in.renderedAndOwned(ctx)
	return without(owned, rendered), err
}

// Prune deletes the [Installation.Leftovers], rights before policies. It refuses
// until the file is applied, since it could take what a running function needs.
func (in *Installation) Prune(ctx context.Context, mode kube.Mode) (engine.Result, error) {
	result := engine.Result{Function: "prune"}
	rendered, owned, err := in.renderedAndOwned(ctx)
	if err != nil {
		return result, err
	}
	for _, object := range rendered {
		if cause := in.unapplied(object, owned); cause != "" {
			return result, fmt.Errorf("%s, so nothing was removed: apply the file first, and pass the flags that it was rendered with", cause)
		}
	}
	client := in.Cluster.NewClient(kube.Always(mode))
	for _, object := range without(owned, rendered) {
		// One at a time, so that a policy outlasts the rights that it narrows.
		if err = object.remove(ctx, client, "the file no longer renders it"); err != nil {
			break
		}
	}
	result.Changes = client.Changes()
	return result, err
}

// unapplied says how the cluster lacks a rendered object, or gives "". A function's
// declaration stands for its mode, source and settings, and for which objects were rendered.
func (in *Installation) unapplied(object manifests.Object, owned []Owned) string {
	ref := manifests.RefOf(object)
	live := slices.IndexFunc(owned, func(live Owned) bool { return live.Ref() == ref })
	// Argo CD applies no Lease.
	if ref.Kind != kube.Leases.Name && live < 0 {
		return fmt.Sprintf("the cluster lacks the %s", ref)
	}
	configMap, isConfigMap := object.(*corev1.ConfigMap)
	fn := in.Find(object.GetLabels()[record.NameLabel])
	if !isConfigMap || fn == nil {
		return ""
	}
	wanted, err := declaration.Decode(configMap)
	if err == nil && fn.Declaration != nil {
		// The image decides nothing about which objects there are.
		wanted.Revision = fn.Declaration.Revision
		sameObjects := configMap.Annotations[manifests.InventoryAnnotation] == owned[live].Annotations[manifests.InventoryAnnotation]
		if sameObjects && reflect.DeepEqual(wanted, *fn.Declaration) {
			return ""
		}
	}
	return fn.Name + " is installed otherwise than the file says"
}

// renderedAndOwned gives both sides of the parts that the file decides.
func (in *Installation) renderedAndOwned(ctx context.Context) ([]manifests.Object, []Owned, error) {
	folders, err := manifests.Render(in.File)
	if err != nil || len(in.Functions) == 0 {
		return nil, nil, err
	}
	others, err := in.Others(ctx)
	if err != nil {
		return nil, nil, err
	}
	onlyStock, err := in.leavesOnlyStock(ctx, others)
	if err != nil {
		return nil, nil, err
	}
	parts := append(in.Names(), deadletter.Name)
	// What is shared may be another file's, unless this one renders it too.
	if len(others) == 0 {
		parts = append(parts, manifests.Base)
	}
	if len(others) == 0 || onlyStock || in.File.Source == config.QuietSource {
		parts = append(parts, manifests.QuietSource)
	}
	rendered := slices.DeleteFunc(manifests.Objects(folders...), func(object manifests.Object) bool {
		return !slices.Contains(parts, object.GetLabels()[record.NameLabel])
	})
	owned, err := in.Owned(ctx, OwnObjects(parts...))
	// A Broker that lull once made is the user's as soon as a file names it.
	owned = slices.DeleteFunc(owned, func(live Owned) bool { return live.Ref() == knative.Brokers.Ref(in.Namespace, in.File.Broker) })
	return rendered, owned, err
}

func without(owned []Owned, rendered []manifests.Object) []Owned {
	return slices.DeleteFunc(slices.Clone(owned), func(live Owned) bool {
		return slices.ContainsFunc(rendered, func(object manifests.Object) bool { return manifests.RefOf(object) == live.Ref() })
	})
}
