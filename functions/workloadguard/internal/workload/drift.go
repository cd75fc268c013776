package workload

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/fieldpath"
)

// restartedAt is what `kubectl rollout restart` sets.
const restartedAt = "spec.template.metadata.annotations[kubectl.kubernetes.io/restartedAt]"

// Shape is the part of a workload's spec in which it can drift. Its types drop
// the empty values that the server would drop or fill in.
type Shape struct {
	Replicas *int32                 `json:"replicas,omitempty"`
	Selector *metav1.LabelSelector  `json:"selector,omitempty"`
	Template corev1.PodTemplateSpec `json:"template"`
}

// Drift gives the paths at which live differs in a field that the manifest sets. A field that only live has
// is taken for a default of the server's. The server adds no list or list item, so one that only live has
// is drift.
func (m Manifest) Drift(live Shape) []string {
	declared := treeOf(m.shape)
	keepEmpty(declared, m.Object.Object["spec"])
	return slices.DeleteFunc(differences("spec", declared, treeOf(live)), func(path string) bool { return path == restartedAt })
}

// Revision changes whenever the manifest's spec does. It is stored in guards.
func (m Manifest) Revision() string {
	spec, _ := json.Marshal(m.Object.Object["spec"]) // It was decoded from JSON.
	digest := sha256.Sum256(spec)
	return fmt.Sprintf("%x", digest[:4])
}

func treeOf(shape Shape) (tree any) {
	data, _ := json.Marshal(shape) // The API's types always encode.
	_ = json.Unmarshal(data, &tree)
	return tree
}

// empty stands for a value that the manifest spells out, and that the types drop.
type empty struct{}

// keepEmpty restores the empty values that the manifest spells out and the Go types drop: false, an empty
// list and a variable's empty value. It skips other empty strings and zeros, which the server replaces with
// defaults.
func keepEmpty(declared, written any) {
	switch declared := declared.(type) {
	case map[string]any:
		fields, _ := written.(map[string]any)
		for key, value := range fields {
			items, isList := value.([]any)
			if declared[key] == nil && (value == any(false) || (isList && len(items) == 0) || (key == "value" && value == "")) {
				declared[key] = empty{}
			}
			keepEmpty(declared[key], value)
		}
	case []any:
		items, _ := written.([]any)
		for i := range min(len(declared), len(items)) {
			keepEmpty(declared[i], items[i])
		}
	}
}

func differences(path string, declared, live any) []string {
	switch declared := declared.(type) {
	case nil:
		if holdsList(live) {
			return []string{path}
		}
		return nil
	case empty:
		if live == nil {
			return nil
		}
	case map[string]any:
		fields, _ := live.(map[string]any)
		var paths []string
		keys := slices.AppendSeq(slices.Collect(maps.Keys(declared)), maps.Keys(fields))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			paths = append(paths, differences(fieldpath.Join(path, key), declared[key], fields[key])...)
		}
		// An empty mapping such as emptyDir means something just by being there.
		if len(declared) == 0 && fields == nil {
			return []string{path}
		}
		return paths
	case []any:
		items, _ := live.([]any)
		if !slices.EqualFunc(declared, items, func(a, b any) bool { return nameOf(a) == nameOf(b) }) {
			return []string{path}
		}
		var paths []string
		for i, item := range declared {
			paths = append(paths, differences(ItemPath(path, i, item), item, items[i])...)
		}
		return paths
	}
	if declared == live || isSameQuantity(path, declared, live) {
		return nil
	}
	return []string{path}
}

func holdsList(tree any) bool {
	fields, _ := tree.(map[string]any)
	items, _ := tree.([]any)
	return len(items) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(fields)), holdsList)
}

// isSameQuantity sees that 1Gi is 1073741824, which the server keeps as it is spelt.
func isSameQuantity(path string, declared, live any) bool {
	if !strings.Contains(path, ".resources.") && !strings.HasSuffix(path, ".sizeLimit") {
		return false
	}
	a, errA := resource.ParseQuantity(fmt.Sprint(declared))
	b, errB := resource.ParseQuantity(fmt.Sprint(live))
	return errA == nil && errB == nil && a.MilliValue() == b.MilliValue()
}

// ItemPath is the path of an item in a list of decoded JSON: by name, if it has one.
func ItemPath(list string, index int, item any) string {
	if name := nameOf(item); name != "" {
		return list + "[name=" + name + "]"
	}
	return fmt.Sprintf("%s[%d]", list, index)
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
