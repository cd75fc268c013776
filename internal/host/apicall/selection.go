package apicall

import (
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Selection is what one list or watch asks for.
type Selection struct {
	schema.GroupVersionResource
	Namespace, Labels, Fields string
}

// Selection is what the call lists or watches. A name in the path becomes a field selector.
func (c Call) Selection() Selection {
	s := Selection{c.GroupVersionResource, c.Namespace, c.Query.Get("labelSelector"), c.Query.Get("fieldSelector")}
	if c.Name != "" {
		s.Fields = strings.Trim(s.Fields+","+fields.OneTermEqualSelector("metadata.name", c.Name).String(), ",")
	}
	return s
}
