package fieldpath_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"lull.dev/lull/internal/base/fieldpath"
)

const podJSON = `{
	"metadata": {
		"labels": {"a.io/b": "c"}, "finalizers": ["a.io/x", "a.io/y"],
		"ownerReferences": [{"kind": "Node", "name": "n1"}, {"kind": "ReplicaSet", "name": "web", "controller": true}]
	},
	"spec": {
		"nodeName": "n1", "hostNetwork": true, "priority": 2000000000,
		"containers": [{"name": "main", "ports": [{"containerPort": 80, "name": "http"}, {"containerPort": 443, "name": "https"}]}]
	}
}`

func TestAPathFindsTheSameInEveryForm(t *testing.T) {
	var typed corev1.Pod
	var decoded map[string]any
	require.NoError(t, json.Unmarshal([]byte(podJSON), &typed))
	require.NoError(t, utiljson.Unmarshal([]byte(podJSON), &decoded))
	for text, wanted := range map[string]string{
		"spec.nodeName":                                             "n1",
		"spec.hostNetwork":                                          "true",
		"metadata.labels[a.io/b]":                                   "c",
		"metadata.finalizers[a.io/y]":                               "a.io/y",
		"metadata.ownerReferences[controller=true].name":            "web",
		"metadata.ownerReferences[kind=ReplicaSet].name":            "web",
		"metadata.ownerReferences[1].name":                          "web",
		"spec.containers.name":                                      "main",
		"spec.containers[*].ports[containerPort=443].name":          "https",
		"spec.containers[name=main].ports[name=http].containerPort": "80",
	} {
		t.Run(text, func(t *testing.T) {
			path, err := fieldpath.Parse(text)
			require.NoError(t, err)
			inTyped, err := path.SelectIn(&typed)
			require.NoError(t, err)
			for _, values := range [][]any{inTyped, path.Select(decoded)} {
				require.NotEmpty(t, values)
				require.Equal(t, wanted, fmt.Sprint(values[0]))
			}
			texts := fieldpath.Texts([]byte(podJSON), []string{text})
			require.Equal(t, map[string]string{text: wanted}, texts)
			require.Equal(t, texts, fieldpath.Texts(fieldpath.Object(texts), []string{text}))
		})
	}
}

func TestObjectKeepsItemsApart(t *testing.T) {
	texts := map[string]string{"a[kind=X].name": "x", "a[kind=X].uid": "1", "a[kind=Y].name": "y"}
	require.JSONEq(t, `{"a":[{"kind":"X","name":"x","uid":"1"},{"kind":"Y","name":"y"}]}`, string(fieldpath.Object(texts)))
}

func TestTextsLeavesOutWhatIsNotOneText(t *testing.T) {
	paths := []string{
		"spec", "spec.containers", "spec.absent", "spec.nodeName.x", "spec.containers[7].name",
		"metadata.ownerReferences[kind=Job].name", "metadata.finalizers[*]",
	}
	require.Empty(t, fieldpath.Texts([]byte(podJSON), paths))
}

func TestAPathThatCouldNeverMatchIsRefused(t *testing.T) {
	for _, text := range []string{
		"", ".spec", "spec.", "spec[]", "spec[a", "$.spec", "{spec}", "[*]",
		`a[type="Ready"]`, "a[type==Ready]", "a[type!=Ready]", "a[type = Ready]", "a[type= Ready]", "a[b.c=d]", "a[b=c,d=e]",
		`a[?(@.type=="Ready")]`, "a['b.c']", "a[-1]", "a[0:2]",
		"metadata.labels[app=web]", "metadata.annotations[*]", "metadata.labels.example.com",
	} {
		_, err := fieldpath.Parse(text)
		require.Error(t, err, text)
	}
}
