package objectfile_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/base/objectfile"
)

const (
	a = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}`
	b = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}`
)

func list(items string) string {
	return `{"apiVersion": "v1", "kind": "List", "items": [` + items + `]}`
}

func TestEveryFormThatKubectlReads(t *testing.T) {
	for _, c := range []struct{ text, last string }{
		{"---\n# none\n---\n" + a + "\n---\nnull\n---\n" + b + "\n---\n", "f, document 2"},
		{a + b, "f, document 2"},
		{a + "\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: b}\n", "f, document 2"},
		{list(a + "," + b), "f, document 1, item 2"},
		{list("") + list(a+","+list(list(b))), "f, document 2, item 2, item 1, item 1"},
		{"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n---\nkind: List\nitems:\n", "f, document 1, item 2"},
	} {
		objects, err := objectfile.Parse("f", []byte(c.text))
		require.NoError(t, err, c.text)
		var names []string
		for _, object := range objects {
			pod, err := objectfile.DecodeStrict[corev1.Pod](object)
			require.NoError(t, err)
			names = append(names, pod.APIVersion+" "+pod.Kind+" "+pod.Name)
		}
		require.Equal(t, []string{"v1 Pod a", "v1 Pod b"}, names, c.text)
		require.Equal(t, c.last, objects[1].Position.String())
	}
}

func TestAnErrorGivesThePositionAndNoValue(t *testing.T) {
	for text, wanted := range map[string]string{
		a + "\n---\ndata: {key: hunter2}":          "f, document 2 is not a Kubernetes object",
		list(a + `, {"data": {"key": "hunter2"}}`): "f, document 1, item 2 is not a Kubernetes object",
		list("null"):                  "f, document 1, item 1 is not a Kubernetes object",
		list(`"hunter2"`):             "f, document 1 is not a Kubernetes object",
		"hunter2":                     "f, document 1 is not a Kubernetes object",
		"kind: Pod\ndata: [hunter2\n": "f, document 1: ",
	} {
		_, err := objectfile.Parse("f", []byte(text))
		require.ErrorContains(t, err, wanted)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOnlyAStrictDecodeRefusesAnUnknownField(t *testing.T) {
	objects, err := objectfile.Parse("", []byte("{kind: Pod, spek: {}}"))
	require.NoError(t, err)
	_, err = objectfile.Decode[corev1.Pod](objects[0])
	require.NoError(t, err)
	_, err = objectfile.DecodeStrict[corev1.Pod](objects[0])
	require.EqualError(t, err, `document 1: unknown field "spek"`)
}
