package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/functions/workloadguard/api"
)

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"namespace":"a","name":"b","uid":"1","labels":{"a":"b"}},"status":{}}`))
	f.Add([]byte(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"b"},"Kind":"Secret","spec":{"replicas":"1"}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		entry := api.Workload{Manifest: runtime.RawExtension{Raw: raw}}
		manifest, err := entry.Decode()
		if err != nil {
			return
		}
		require.Equal(t, entry.Ref(), manifest.Kind.Ref(manifest.Object.GetNamespace(), manifest.Object.GetName()), "what is created must be what was admitted")
		require.Empty(t, manifest.Object.GetOwnerReferences())
	})
}
