package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/host/image"
	"lull.dev/lull/internal/host/sandbox"
)

var operatorImage = &image.Image{
	Root: "/root-fs", Entrypoint: []string{"/entry"}, Cmd: []string{"cmd"}, Env: []string{"IMAGE=a=b", "LEVEL=image"}, WorkingDir: "/app",
}

func get(_ context.Context, resource, namespace, name string) (json.RawMessage, error) {
	switch resource + "/" + namespace + "/" + name {
	case "configmaps/ops/settings":
		return json.Marshal(corev1.ConfigMap{Data: map[string]string{"LEVEL": "debug", "RAW": "$(LEVEL)"}, BinaryData: map[string][]byte{"blob": {1}}})
	case "secrets/ops/login":
		return json.Marshal(corev1.Secret{Data: map[string][]byte{"password": []byte("hunter2")}})
	case "secrets/ops/binary":
		return json.Marshal(corev1.Secret{Data: map[string][]byte{"key": []byte("hunter2\x00")}})
	case "secrets/ops/forbidden":
		return nil, errors.New("you may not")
	}
	return nil, nil
}

// programOf takes the fields of the container and of its pod.
func programOf(t *testing.T, img *image.Image, container, pod string) (sandbox.Program, []string, error) {
	template := fmt.Sprintf("metadata: {labels: {app: op, tier: a}}, spec: {containers: [{name: manager, %s}], %s}", container, pod)
	release, err := readText(t, deployment("name: op", strings.ReplaceAll(template, "\n", " ")), "")
	require.NoError(t, err)
	return release.Program(t.Context(), img, "ops", get)
}

func TestCommand(t *testing.T) {
	for container, want := range map[string][]string{
		"":                        {"/entry", "cmd"},
		"args: [a]":               {"/entry", "a"},
		"command: [c]":            {"c"},
		"command: [c], args: [a]": {"c", "a"},
		"command: ['$(A)'], args: ['$(IMAGE)', '$$(A)'], env: [{name: A, value: b}]": {"b", "$(IMAGE)", "$(A)"},
	} {
		got, _, err := programOf(t, operatorImage, container, "")
		require.NoError(t, err)
		assert.Equal(t, want, got.Command, container)
		assert.Equal(t, "/root-fs", got.Root)
		assert.Equal(t, "/app", got.Dir)
	}
	got, notes, err := programOf(t, nil, "command: [c, --flag], args: [a], workingDir: /w", "initContainers: [{name: setup}]")
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, got.Command)
	assert.Empty(t, got.Root+got.Dir)
	assert.Equal(t, []string{
		`The init container "setup" was not run.`,
		`Your command replaced the whole of the container's, which is ["c" "--flag"].`,
	}, notes)
	_, _, err = programOf(t, &image.Image{}, "", "")
	require.ErrorContains(t, err, "names a command")
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"$(A)-$(A)": "1-1", "$(B)": "$(A)", "$(NONE)": "$(NONE)", "$$(A)": "$(A)", "$$$(A)": "$1", "$$$$": "$$",
		"$A ${A} $": "$A ${A} $", "$(A": "$(A", "$(A$$": "$(A$", "$()": "$()", "$(x$(A))": "$(x$(A))", "$é": "$é",
	} {
		assert.Equal(t, want, expand(text, map[string]string{"A": "1", "B": "$(A)"}), text)
	}
}

func TestVariables(t *testing.T) {
	got, notes, err := programOf(t, operatorImage, `
resources: {limits: {cpu: 1500m}, requests: {memory: 1500Ki}},
envFrom: [{configMapRef: {name: settings}}, {prefix: DB_, secretRef: {name: login}}, {secretRef: {name: none, optional: true}}],
env: [
  {name: EARLY, value: "$(LEVEL) $(NS)"},
  {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}},
  {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}},
  {name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}},
  {name: KEY, valueFrom: {configMapKeyRef: {name: settings, key: RAW}}},
  {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}},
  {name: IMAGE, valueFrom: {secretKeyRef: {name: login, key: none, optional: true}}},
  {name: UNSET, valueFrom: {configMapKeyRef: {name: none, key: a, optional: true}}},
  {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}},
  {name: MILLI, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}},
  {name: ASKED, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}},
  {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}},
  {name: EMPTY}]`, "")
	require.NoError(t, err)
	assert.Empty(t, notes)
	assert.Equal(t, map[string]string{
		"HOSTNAME": "op-lull-plan", "IMAGE": "a=b", "LEVEL": "debug", "RAW": "$(LEVEL)", "DB_password": "hunter2",
		"EARLY": "debug $(NS)", "NS": "ops", "APP": "op", "ACCOUNT": "default", "KEY": "$(LEVEL)", "PASSWORD": "hunter2",
		"CORES": "2", "MILLI": "1500", "ASKED": "2", "GOMEMLIMIT": "17179869184", "EMPTY": "",
	}, got.Env)
}

func TestVolumes(t *testing.T) {
	got, notes, err := programOf(t, operatorImage, `
env: [{name: PART, value: sub}],
volumeMounts: [
  {name: scratch, mountPath: /all/RAW}, {name: settings, mountPath: /all/}, {name: settings, mountPath: /etc/level, subPath: LEVEL},
  {name: mixed, mountPath: /mixed}, {name: mixed, mountPath: /part, subPathExpr: "$(PART)"},
  {name: cert, mountPath: /cert}, {name: maybe, mountPath: /maybe}, {name: disk, mountPath: /disk}]`, `
volumes: [
  {name: scratch, emptyDir: {}}, {name: settings, configMap: {name: settings}}, {name: unused, configMap: {name: none}},
  {name: cert, secret: {secretName: tls}}, {name: maybe, configMap: {name: none, optional: true}}, {name: disk, hostPath: {path: /}},
  {name: mixed, projected: {sources: [
    {secret: {name: login, optional: true, items: [{key: password, path: sub/pw}, {key: none, path: none}]}},
    {downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}]}}]`)
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{
		"/all/LEVEL": []byte("debug"), "/all/blob": {1}, "/etc/level": []byte("debug"),
		"/mixed/sub/pw": []byte("hunter2"), "/mixed/labels": []byte("app=\"op\"\ntier=\"a\""), "/part/pw": []byte("hunter2"),
	}, got.Files)
	assert.Equal(t, []string{"/all", "/all/RAW", "/cert", "/disk", "/maybe", "/mixed", "/part"}, got.Folders)
	assert.Equal(t, []string{
		`The volume "cert" had no files from Secret "tls", which does not exist yet.`,
		`The volume "disk" was an empty folder, since only a cluster can mount its type.`,
	}, notes)
}

func TestWhatWouldKeepThePodFromStarting(t *testing.T) {
	const mount = "volumeMounts: [{name: v, mountPath: /v}]"
	from := func(source string) string { return "env: [{name: A, valueFrom: {" + source + "}}]" }
	for _, c := range []struct{ container, pod, want string }{
		{from("secretKeyRef: {name: none, key: k}"), "", `variable "A": Secret "none" is in neither the manifests nor the namespace "ops"`},
		{from("secretKeyRef: {name: login, key: k}"), "", `Secret "login" has no key "k"`},
		{from("secretKeyRef: {name: forbidden, key: k, optional: true}"), "", `reading Secret "forbidden": you may not`},
		{from("secretKeyRef: {name: binary, key: key}"), "", "zero byte"},
		{from("fieldRef: {fieldPath: spec.nothing}"), "", `no field "spec.nothing"`},
		{from("resourceFieldRef: {resource: limits.luck}"), "", `no resource "limits.luck"`},
		{"envFrom: [{configMapRef: {name: none}}]", "", `envFrom: ConfigMap "none"`},
		{mount, "", "the pod does not have it"},
		{mount, "volumes: [{name: v, configMap: {name: none}}]", `volume "v": ConfigMap "none"`},
		{mount, "volumes: [{name: v, secret: {secretName: login, items: [{key: password, path: ../x}]}}]", "not within it"},
		{"envFrom: [{secretRef: {name: login}}], volumeMounts: [{name: v, mountPath: /v, subPathExpr: '../$(password)'}]", "volumes: [{name: v}]", "leads out"},
	} {
		_, _, err := programOf(t, operatorImage, c.container, c.pod)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
