package config_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
)

const examples = "../../../deploy"

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return content
}

func validator(t *testing.T, path string) func(text []byte) error {
	schema, err := jsonschema.NewCompiler().Compile(path)
	require.NoError(t, err)
	return func(text []byte) error {
		asJSON, err := yaml.YAMLToJSON(text)
		require.NoError(t, err)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(asJSON))
		require.NoError(t, err)
		return schema.Validate(document)
	}
}

func TestThePublishedSchemaTakesEveryExampleAndNoSlip(t *testing.T) {
	current, err := config.Schema(functions.All())
	require.NoError(t, err)
	require.Equal(t, string(current), string(readFile(t, examples, config.SchemaName)), "run make generate")

	validate, found := validator(t, filepath.Join(examples, config.SchemaName)), 0
	require.NoError(t, filepath.WalkDir(examples, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == config.FileName {
			found++
			require.NoError(t, validate(readFile(t, path)), path)
		}
		return err
	}))
	require.Greater(t, found, 10)
	for _, slip := range []string{
		"namespce: a", "mode: shadow", "functions: {podstatos: {}}", "functions: {podstatus: {maxScale: many}}",
		"functions: {workloadguard: {settings: {namespace: a}}}", "functions: {flowconfig: {settings: {}}}",
		"functions: {podstatus: {sweepEvery: 15}}", "quietSource: {tolerations: [{efect: NoSchedule}]}",
	} {
		require.Error(t, validate([]byte(slip)), slip)
	}
}

func TestTheStarterFitsTheSchemaThatItPointsTo(t *testing.T) {
	dir := t.TempDir()
	install, err := config.Starter{Known: functions.All(), Image: "example.com/lull:v1#2", Namespace: "null"}.Write(dir)
	require.NoError(t, err)
	require.Equal(t, []string{"example.com/lull:v1#2", "null", "quiet", "plan"},
		[]string{install.Image, install.Namespace, install.Source, install.Mode})
	require.Len(t, install.Selected, 3)
	require.Empty(t, install.Warnings())

	text := readFile(t, dir, config.FileName)
	pointer := regexp.MustCompile(`^# yaml-language-server: \$schema=(.+)`).FindSubmatch(text)
	require.NotNil(t, pointer)
	validate := validator(t, filepath.Join(dir, string(pointer[1])))
	require.NoError(t, validate(text))

	// Every key that it shows as a comment can be turned on where it stands.
	uncommented := regexp.MustCompile(`(?m)^( *)# ( *[a-z]\w*:( |$))`).ReplaceAll(text, []byte("$1$2"))
	require.NoError(t, validate(uncommented))
	file, err := config.Parse(uncommented)
	require.NoError(t, err)
	all, err := file.Resolve(functions.All(), nil, nil)
	require.NoError(t, err)
	require.Len(t, all.Selected, len(functions.All()))
}
