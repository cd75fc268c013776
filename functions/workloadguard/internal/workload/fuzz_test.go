package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/functions/workloadguard/api"
)

func FuzzDecode(f *testing.F) {
	const valid = `{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"namespace":"a","name":"b","uid":"1","labels":{"a":"b"}},"status":{}}`
	f.Add(valid)
	f.Add(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"b"},"Kind":"Secret","spec":{"replicas":"1"}}`)
	f.Fuzz(func(t *testing.T, raw string) {
		entry := api.Workload{Manifest: runtime.RawExtension{Raw: []byte(raw)}}
		manifest, err := Decode(entry)
		if err != nil {
			require.NotEqual(t, valid, raw, "a valid manifest was rejected: %v", err)
			return
		}
		created := manifest.Kind.Ref(manifest.Object.GetNamespace(), manifest.Object.GetName())
		require.Equal(t, Ref(entry), created, "what is created must be what was admitted")
		require.Empty(t, manifest.Object.GetOwnerReferences())
		require.Empty(t, manifest.Drift(manifest.shape))
	})
}
