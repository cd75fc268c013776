package preview

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/host/replica"
)

func TestAnEmptyObjectIsAChange(t *testing.T) {
	for _, c := range []struct{ before, after, path string }{
		{`spec: {a: 1}`, `spec: {a: 1, namespaceSelector: {}}`, "spec.namespaceSelector"},
		{`spec: {a: 1, namespaceSelector: {}}`, `spec: {a: 1}`, "spec.namespaceSelector"},
		{`volumes: [{name: a}]`, `volumes: [{name: a}, {name: b, emptyDir: {}}]`, "volumes[name=b].emptyDir"},
		{`metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}, a: 1`, `a: 2`, "a"},
	} {
		object := func(fields string) *unstructured.Unstructured {
			decoded := &unstructured.Unstructured{}
			require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: Queue, "+fields+"}"), decoded))
			return decoded
		}
		changes := changesOf([]replica.Difference{{Before: object(c.before), After: object(c.after)}}, nil)
		require.Len(t, changes, 1, c.after)
		require.Len(t, changes[0].Fields, 1, c.after)
		require.Equal(t, c.path, changes[0].Fields[0].Path)
	}
}
