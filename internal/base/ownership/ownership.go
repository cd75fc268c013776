// Package ownership names the marks that lull leaves on the objects it writes.
// They are stored in clusters, so none may change.
package ownership

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// The names that lull's writes have in an object's managedFields.
const (
	// FieldManager makes every write but those of ChildManager.
	FieldManager = "lull"
	// ChildManager writes children. It has a name of its own, so that any other
	// write takes the field from it, even one by another function.
	ChildManager = "lull-ensure"
)

// StandInLabel marks the Pod and the Deployment that `lull up` makes for the Service that is its value.
const StandInLabel = "lull.dev/stand-in"

// The marks on a child.
const (
	// KindLabel lets a source select the children of one kind of owner.
	KindLabel = "lull.dev/owner-kind"
	// OwnerAnnotation names the owner, even where an owner reference cannot.
	OwnerAnnotation = "lull.dev/owner"
	// FieldsAnnotation records the fields that the owner set last.
	FieldsAnnotation = "lull.dev/fields"
)

// KindValue is the value of [KindLabel] for a resource such as "sites.example.com".
func KindValue(resource string) string {
	const maxLabelBytes = 63
	if len(resource) <= maxLabelBytes {
		return resource
	}
	sum := sha256.Sum256([]byte(resource))
	return fmt.Sprintf("%.46s-%x", resource, sum[:8])
}

// OwnerValue is the value of [OwnerAnnotation], such as "sites.example.com/shop/web".
func OwnerValue(resource, key string) string { return resource + "/" + key }

// OwnerKey is the inverse of [OwnerValue]. It reports false for another resource's.
func OwnerKey(resource, value string) (key string, ok bool) {
	return strings.CutPrefix(value, resource+"/")
}
