package sources_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func FuzzParse(f *testing.F) {
	f.Add("Pod", "shop", "web", []byte(`{"spec":{"nodeName":"n"}}`))
	f.Add("", "", "", []byte(`{"kind":"Node","metadata":{"name":"a/b"}}`))
	f.Add("Node", "", "\x1b[2J", []byte(`{"name":`))
	f.Fuzz(func(t *testing.T, kind, namespace, name string, body []byte) {
		object := kube.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
		sent := sources.Hint{ID: "1", Action: function.Update, Object: object, Body: body}
		got, err := sources.Parse(new(sent.Event("fuzz")))
		if kind != "" && name != "" && (len(body) == 0 || json.Valid(body)) {
			require.NoError(t, err, "a sound event was rejected")
		}
		if err != nil {
			return
		}
		require.False(t, got.Sweep || got.Object.Kind == "" || got.Object.Name == "", "%+v", got)
		if kind != "" && name != "" {
			require.Equal(t, sent.Object, got.Object, "the data overruled the attributes")
		}
	})
}
