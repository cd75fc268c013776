package knfunc_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

const image = "registry.invalid/lull@sha256:0000000000000000000000000000000000000000000000000000000000000000"

// choices exercises all of lull.yaml that reaches a func.yaml.
const choices = `
namespace: platform
imagePullSecrets: [registry]
mode: apply
labels: {team: platform}
annotations: {example.com/owner: platform, autoscaling.knative.dev/scale-down-delay: 1s}
secretEnv: {TOKEN: {name: api-tokens, key: lull.txt}}
caBundle: {configMap: roots}
env: {PRICE: "$(HOME) $5", ENABLED: "yes", EMPTY: ""}
functions:
  podstatus: {mode: plan, maxScale: 7, idleWindow: 5m, resources: {limits: {cpu: 1500m, memory: 1Gi}}}
  flowconfig:
    settings:
      namespace: default
      template: {apiVersion: v1, kind: Pod, spec: {containers: [{name: uft, image: uft}]}}
`

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return content
}

func requireGeneratedFilesAreCurrent(t *testing.T) {
	t.Helper()
	files, err := knfunc.RepositoryFiles(functions.All())
	require.NoError(t, err)
	for name, content := range files {
		require.Equal(t, string(content), string(read(t, rig.Root(), name)), "%s is out of date: run make generate", name)
	}
}

func TestGeneratedFilesAreCurrent(t *testing.T) { requireGeneratedFilesAreCurrent(t) }

// folders are those of the repository that hold a func.yaml, and some made from choices.
func folders(t *testing.T) []string {
	made := t.TempDir()
	lulltest.CLI{T: t, Stdin: choices}.Run("manifests", "-f", "-", "--func-dir", made).Exits(0)
	dirs := []string{rig.Root(), filepath.Join(made, "podstatus"), filepath.Join(made, "flowconfig")}
	for _, fn := range functions.All() {
		dirs = append(dirs, filepath.Join(rig.Root(), "functions", fn.Name))
	}
	return dirs
}

func TestFilesFitTheSchema(t *testing.T) {
	if len(rig.Upstream("*")) == 0 {
		t.Skip("func's schema is not beside the repository, so only its rules are checked")
	}
	found := rig.Upstream("schemas/func_yaml-schema.json")
	require.NotEmpty(t, found, "the test data is beside the repository, and lacks func's schema")
	schema, err := jsonschema.NewCompiler().Compile(found[0])
	require.NoError(t, err)
	validate := func(text []byte) error {
		asJSON, err := yaml.YAMLToJSON(text)
		require.NoError(t, err)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		require.NoError(t, err)
		return schema.Validate(document)
	}
	for _, dir := range folders(t) {
		text := read(t, dir, knfunc.FileName)
		require.NoError(t, validate(text), dir)
		require.Error(t, validate(bytes.Replace(text, []byte("scale:"), []byte("scales:"), 1)), "the schema reaches nested keys")
	}
}

func TestFilesKeepTheRulesThatTheSchemaLacks(t *testing.T) {
	for _, dir := range folders(t) {
		file, err := readFuncYAML(dir)
		require.NoError(t, err, dir)
		require.False(t, file.Created.IsZero(), dir)
		require.Empty(t, validation.IsDNS1035Label(file.Name), dir)
		require.Equal(t, "http", file.Invoke, dir)

		seen := map[string]bool{}
		for _, variable := range file.Run.Envs {
			require.Empty(t, validation.IsEnvVarName(variable.Name), dir)
			require.False(t, seen[variable.Name], "%s sets %s twice", dir, variable.Name)
			seen[variable.Name] = true
			if strings.HasPrefix(variable.Value, "{{") {
				require.Regexp(t, `^{{ (env:\w+|secret:(\w|-\w)+:[-.\w]+) }}$`, variable.Value, dir)
			}
		}
		for _, label := range file.Deploy.Labels {
			require.Empty(t, append(validation.IsQualifiedName(label.Key), validation.IsValidLabelValue(label.Value)...), dir)
		}
		options := file.Deploy.Options
		require.Zero(t, options.Scale.Min, dir)
		require.Positive(t, options.Scale.Max, dir)
		require.Positive(t, options.Scale.Target, dir)
		for _, quantities := range []map[string]string{options.Resources.Requests, options.Resources.Limits} {
			for _, quantity := range quantities {
				_, err := resource.ParseQuantity(quantity)
				require.NoError(t, err, dir)
			}
		}
	}
}

func TestWhatFuncYAMLCannotHoldIsNotDroppedInSilence(t *testing.T) {
	for file, mention := range map[string]string{
		"imagePullSecrets: [one, two]":                                           "imagePullSecrets has several",
		"env: {A: '{{ secret:other:key }}'}":                                     "A starts with {{",
		"nodeSelector: {pool: system}":                                           "cannot hold nodeSelector",
		"functions: {podstatus: {priorityClassName: high}}":                      "cannot hold priorityClassName",
		"caBundle: {secret: tls, key: ca.crt}":                                   "caBundle has a key",
		"secretEnv: {A: {name: a.b, key: c}}":                                    "secretEnv.A names a Secret with a dot",
		"functions: {podstatus: {image: example.com/pinned:1}}":                  "an image of its own",
		"functions: {flowconfig: {}}":                                            "FLOWCONFIG_TEMPLATE must be set",
		"functions: {podstatus: {resources: {limits: {ephemeral-storage: 1G}}}}": "resources.limits has ephemeral-storage",
	} {
		lulltest.CLI{T: t, Stdin: file}.Run("manifests", "-f", "-", "--mode", "plan", "--func-dir", t.TempDir()).Exits(2, mention)
	}
}

func TestFuncDirOverwritesNothing(t *testing.T) {
	cli, dir := lulltest.CLI{T: t}, t.TempDir()
	cli.Run("manifests", "podstatus", "--func-dir", dir).Exits(0)
	cli.Run("manifests", "podstatus", "--func-dir", dir).Exits(2, "is not empty")
}
