package installed

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
)

// Drift is how the cluster differs from the file. It goes by which objects exist and by
// the digest on each declaration, so what an overlay or an edit has changed is no drift.
type Drift struct {
	// Missing are rendered objects that the cluster lacks.
	Missing []kube.Ref
	// Changed names the functions that were installed from another file, or with other flags.
	Changed []string
	// OtherImage names those that differ only in the image, if the file has one.
	OtherImage []string
	// Behind names those whose declaration is the file's, and whose Service is of another
	// revision, as when an apply fails part-way or `kn func deploy` has not followed it.
	Behind []string
	// Leftovers were rendered earlier for the file's functions, in any namespace,
	// and are not now. `kubectl apply` leaves those in force.
	Leftovers []Owned
}

// Drift compares the cluster with the installation's File.
func (in *Installation) Drift(ctx context.Context) (Drift, error) {
	rendered, owned, err := in.renderedAndOwned(ctx)
	if err != nil {
		return Drift{}, err
	}
	var drift Drift
	for _, object := range rendered {
		ref := manifests.RefOf(object)
		at := slices.IndexFunc(owned, func(live Owned) bool { return live.Ref() == ref })
		switch {
		case at >= 0:
			in.compareDeclaration(object, owned[at], &drift)
			owned = slices.Delete(owned, at, at+1)
		// Argo CD applies no Lease.
		case ref.Kind != kube.Leases.Name:
			drift.Missing = append(drift.Missing, ref)
		}
	}
	drift.Leftovers = owned
	return drift, nil
}

// compareDeclaration adds to drift how a function differs from its rendered declaration. It ignores any other object.
func (in *Installation) compareDeclaration(rendered manifests.Object, live Owned, drift *Drift) {
	configMap, isConfigMap := rendered.(*corev1.ConfigMap)
	if !isConfigMap {
		return
	}
	wanted, err := declaration.Decode(configMap)
	if err != nil {
		return
	}
	fn := in.Find(wanted.Name)
	declared := fn.Declaration
	if declared == nil || live.Annotations[manifests.RenderedAnnotation] != configMap.Annotations[manifests.RenderedAnnotation] {
		drift.Changed = append(drift.Changed, wanted.Name)
		return
	}
	if in.File.Image != config.DefaultImage && declared.Revision != wanted.Revision {
		drift.OtherImage = append(drift.OtherImage, wanted.Name)
	}
	if fn.Service != nil && fn.Variables()[service.RevisionVariable] != declared.Revision {
		drift.Behind = append(drift.Behind, wanted.Name)
	}
}

// renderedAndOwned gives the objects that the file renders and those in the cluster, less any that another file may own.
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
	// While there are other functions, the shared objects may have come from another file.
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
