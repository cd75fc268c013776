package release

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const account = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: op}\n"

func deployment(metadata, template string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {%s}\nspec:\n  template: {%s}\n", metadata, template)
}

func simple(metadata, image string) string {
	return deployment(metadata, fmt.Sprintf("spec: {containers: [{name: c, image: %q}]}", image))
}

// folderOf takes names and contents in turn.
func folderOf(t *testing.T, files ...string) string {
	folder := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(filepath.Join(folder, files[i]), []byte(files[i+1]), 0o600))
	}
	return folder
}

func readText(t *testing.T, text, deployment string) (*Release, error) {
	return Read([]string{filepath.Join(folderOf(t, "op.yaml", text), "op.yaml")}, deployment)
}

func TestReadAFolder(t *testing.T) {
	const rendered = `---
apiVersion: v1
kind: ConfigMap
metadata: {name: alerts}
data:
  short: "{{ $labels.pod }}"
  long: |
    {{ range .Alerts }}
    name: {{ .Values.name }}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps}
`
	got, err := Read([]string{folderOf(t,
		"a.yml", rendered, "b.json", `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n"}}`,
		"c.yaml", simple("name: op", "op:v1"), "d.yaml", simple("name: op", "op:v2"), "README.md", "# Hello", "._a.yml", "\x00",
	)}, "")
	require.NoError(t, err)
	assert.Len(t, got.Objects, 5)
	assert.Equal(t, "op:v2", got.Image())
}

func TestChoosingADeployment(t *testing.T) {
	text := simple("name: op, namespace: a", "1") + simple("name: op, namespace: b", "2") + simple("name: ui", "3")
	for wanted, image := range map[string]string{"b/op": "2", "ui": "3"} {
		got, err := readText(t, text, wanted)
		require.NoError(t, err)
		assert.Equal(t, image, got.Image())
	}
	for wanted, want := range map[string]string{
		"":    `several Deployments: choose the operator's with --deployment, from "a/op", "b/op", "ui"`,
		"op":  `from "a/op", "b/op"`,
		"web": `no Deployment "web", only "a/op", "b/op", "ui"`,
	} {
		_, err := readText(t, text, wanted)
		require.ErrorContains(t, err, want)
	}
}

func TestChoosingAContainer(t *testing.T) {
	for _, template := range []string{
		"metadata: {annotations: {kubectl.kubernetes.io/default-container: b}}, spec: {containers: [{name: manager}, {name: b, image: right}]}",
		"spec: {containers: [{name: a}, {name: manager, image: right}]}",
		"spec: {containers: [{name: kube-rbac-proxy}, {name: b, image: right}]}",
		"spec: {containers: [{name: proxy, image: 'example.test:5000/kube-rbac-proxy:v1'}, {name: b, image: right}]}",
		"spec: {containers: [{name: envoy, image: right}]}",
	} {
		got, err := readText(t, deployment("name: op", template), "")
		require.NoError(t, err, template)
		assert.Equal(t, "right", got.Image(), template)
	}
}

func TestBadManifests(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: "
	for _, c := range []struct{ text, want string }{
		{"", "the manifests are empty"},
		{account, "no Deployment: add the file"},
		{"apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: op}", `no Deployment, only "StatefulSet op"`},
		{deployment("name: op", ""), "has no container"},
		{deployment("name: op", "spec: {containers: [{name: a}, {name: b}]}"), `has the containers "a", "b"`},
		{deployment("name: op", "spec: {containers: [{name: a, args: [1]}]}"), "cannot unmarshal number"},
		{account + "---\nkind: Role\nmetadata:\n  name: {{ .Values.name }}\n", "line 8, has {{, so it is a Helm template"},
		{"{{- if .Values.enabled }}\n" + account + "{{- end }}\n", "line 1, has {{"},
		{simple(`name: "{{ .Release.Name }}"`, "op"), "Helm template"},
		{simple("name: op", "{{ .Values.image }}"), "Helm template"},
		{"apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    {{ .Fine }}\n---\nkind: [\n", "document 2: error converting YAML"},
		{"apiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    {{ .Fine }}\n  b: [\n", "document 1: error converting YAML"},
		{"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "kubectl kustomize"},
		{secret + "*hunter2\n", "document 1: it is not valid YAML"},
		{secret + "!!int hunter2\n", "document 1: it is not valid YAML"},
		{secret + "{{hunter2}}\n", "line 5"},
	} {
		_, err := readText(t, c.text, "")
		if assert.ErrorContains(t, err, c.want, c.text) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestWhatIsNotManifests(t *testing.T) {
	chart := folderOf(t, "Chart.yaml", "name: op", "values.yaml", "a: b")
	for _, c := range []struct{ path, want string }{
		{chart, "is a Helm chart"},
		{filepath.Join(chart, "Chart.yaml"), "is a Helm chart"},
		{folderOf(t, "a.yaml", simple("name: op", "op"), "kustomization.yaml", "resources: [a.yaml]"), "is a kustomization"},
		{folderOf(t), "has no .yaml"},
		{filepath.Join(chart, "missing.yaml"), "missing.yaml"},
		{"https://example.test/op.yaml", "download it first"},
	} {
		_, err := Read([]string{c.path}, "")
		require.ErrorContains(t, err, c.want)
	}
}
