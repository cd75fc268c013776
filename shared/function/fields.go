package function

import (
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/base/kindschema"
)

const (
	// revisionVariable is set in a function's pod.
	revisionVariable = "LULL_REVISION"
	deletionField    = "metadata.deletionTimestamp"
)

// CheckFields refuses a path in a watch's Fields or KeyFields that the kind cannot
// have, by its Go type or by its definition in CRDs. Of any other kind it knows
// the metadata alone. [Function.Configure] calls it.
func (s Spec) CheckFields() error {
	for _, watch := range s.Watches {
		paths := slices.Concat(watch.Fields, watch.KeyFields)
		var crds [][]byte
		// Reading them is slow, and the group of every CRD has a dot.
		if strings.Contains(watch.Kind.Group, ".") && kindschema.LeavesMetadata(paths) {
			crds = s.CRDs
		}
		schema, err := kindschema.Among(crds, watch.Kind.GroupVersionKind())
		if err == nil {
			err = schema.Check(paths...)
		}
		if err != nil {
			return fmt.Errorf("watch on %s: %w", watch.Kind, err)
		}
	}
	return nil
}

// missesDeletions reports whether a finalizer of the function's would hold an
// object until the next sweep, since to a watch the start of a deletion is an update.
func (s Spec) missesDeletions(watch Watch) bool {
	isHeld := slices.ContainsFunc(s.Finalizers, func(f Finalizer) bool { return f.Kind.String() == watch.Kind.String() })
	isSeen := slices.ContainsFunc(watch.Fields, func(path string) bool { return path == deletionField || path == AnyChange || path == "metadata" })
	return isHeld && !isSeen
}
