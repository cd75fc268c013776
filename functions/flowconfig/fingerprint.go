package flowconfig

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// encodingVersion starts the text that is hashed. Any change to that text
// restarts every pod in every cluster, so testdata/fingerprint-v1.golden pins it.
const encodingVersion = "lull.dev/flowconfig/v1\n"

func (t podTemplate) fingerprint(c claim) string {
	return fmt.Sprintf("%x", sha256.Sum256(t.encode(c)))
}

// encode uses the template as it was written, so that no version of a
// Kubernetes type, and no library's way of printing one, has a say.
func (t podTemplate) encode(c claim) []byte {
	return appendCanonical([]byte(encodingVersion), tree{
		"pool": c.owner.Spec.Pool, "count": c.count, "network": c.owner.Spec.Network,
		"labels": treeOf(t.labels), "annotations": treeOf(t.annotations), "spec": t.written,
	})
}

// appendCanonical writes a mapping as {key value …} in the byte order of its
// keys, a list as [item …], and a scalar as length:text, each on its own line.
func appendCanonical(out []byte, value any) []byte {
	switch value := value.(type) {
	case tree:
		out = append(out, "{\n"...)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			out = appendCanonical(appendCanonical(out, key), value[key])
		}
		return append(out, "}\n"...)
	case []any:
		out = append(out, "[\n"...)
		for _, item := range value {
			out = appendCanonical(out, item)
		}
		return append(out, "]\n"...)
	}
	text := scalarText(value)
	return fmt.Appendf(out, "%d:%s\n", len(text), text)
}

func treeOf(texts map[string]string) tree {
	mapping := tree{}
	for key, text := range texts {
		mapping[key] = text
	}
	return mapping
}
