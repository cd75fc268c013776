package manifests

import (
	"slices"

	"lull.dev/lull/shared/kube"
)

// InventoryAnnotation is on a function's declaration. It is a digest of which objects were
// rendered for the function and beside it, so that `lull prune` can tell whether a file is the applied one.
const InventoryAnnotation = "lull.dev/inventory"

// RefOf names a rendered object.
func RefOf(object Object) kube.Ref {
	apiVersion, kind := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func stampInventory(function, base Folder) error {
	var refs []kube.Ref
	for _, object := range Objects(function, base) {
		refs = append(refs, RefOf(object))
	}
	inventory, err := digest(refs)
	at := slices.IndexFunc(function.Files, func(file File) bool { return file.Name == declarationFile })
	declared := function.Files[at].Objects[0]
	declared.SetAnnotations(union(declared.GetAnnotations(), map[string]string{InventoryAnnotation: inventory}))
	return err
}
