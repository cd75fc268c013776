package apicall

import (
	"maps"

	"lull.dev/lull/internal/base/fielddiff"
	"lull.dev/lull/shared/kube"
)

// Edit is what a write did, or would do, to one object.
type Edit struct {
	Verb        kube.Verb
	Object      kube.Ref
	Subresource string
	// Before is nil for a create, and After for a delete. Either is also nil if
	// it could not be read.
	Before, After *Object
	// Sent is what a create asked for, which says more than the server's defaults.
	Sent *Object
}

// Leaves are the fields that the edit sets or changes.
func (e Edit) Leaves() []fielddiff.Leaf {
	switch {
	case e.Verb == kube.Create && e.Sent != nil:
		sent := content(e.Sent)
		delete(sent, "status")
		return fielddiff.Leaves("", nil, sent)
	case e.Verb == kube.Patch && e.Before != nil && e.After != nil:
		return fielddiff.Leaves("", content(e.Before), content(e.After))
	}
	return nil
}

// IsEmpty reports whether the object is known to be as it was.
func (e Edit) IsEmpty() bool {
	switch {
	case e.Before == nil:
		return false
	case e.Verb == kube.Delete:
		return e.Before.GetDeletionTimestamp() != nil
	}
	return e.Verb == kube.Patch && e.After != nil && len(e.Leaves()) == 0
}

// content is an object less its identity and the server's bookkeeping.
func content(object *Object) map[string]any {
	root := maps.Clone(object.Object)
	delete(root, "apiVersion")
	delete(root, "kind")
	metadata, _ := root["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, key := range []string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, key)
	}
	root["metadata"] = metadata
	return root
}
