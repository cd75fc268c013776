package sources_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestMetadataIsAnAdditionToAReference(t *testing.T) {
	owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: "j", UID: "1"}
	sent := sources.Hint{
		ID: "1", Quiet: true, Action: function.Delete, Object: kube.Pods.Ref("shop", "j-1"),
		Merged:   []kube.Ref{kube.Pods.Ref("shop", "j-2")},
		Metadata: &sources.Metadata{Owners: []metav1.OwnerReference{owner}},
		Previous: &sources.Metadata{Labels: map[string]string{"app": "web"}},
	}
	e := sent.Event("test")
	require.Equal(t, "dev.knative.apiserver.ref.delete", e.Type())
	require.JSONEq(t, `{"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "j-1",
		"lullMerged": [{"namespace": "shop", "name": "j-2"}],
		"lullMetadata": {
			"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "1"}],
			"previous": {"labels": {"app": "web"}}}}`, string(e.Data()))

	got, err := sources.Parse(&e)
	require.NoError(t, err)
	require.Equal(t, sent, got)
}

func TestMetadataOfAWholeObject(t *testing.T) {
	for body, want := range map[string]*sources.Metadata{
		`{"metadata":{"name":"web","labels":{"a":"b"}}}`: {Labels: map[string]string{"a": "b"}},
		`{"metadata":{"name":"web"}}`:                    {},
		`{"metadata":{"labels":{"key":"field"}}}`:        nil,
		`{"metadata":{"name":"web","labels":7}}`:         nil,
		`{"lullMetadata":[]}`:                            nil,

		`{"metadata":{"name":"web","ownerReferences":[` + strings.Repeat("{},", 1<<15) + `{}]}}`: nil,
	} {
		sent := sources.Hint{Action: function.Delete, Object: kube.Pods.Ref("shop", "web"), Body: []byte(body)}
		got, err := sources.Parse(new(sent.Event("test")))
		require.NoError(t, err)
		require.Equal(t, want, got.Metadata, "%.60s", body)
	}
}
