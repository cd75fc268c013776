package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
)

const clean = `namespace: ops
source: quiet
mode: apply
functions:
  podstatus:
    mode: plan
    sweepEvery: 30m
  workloadguard:
    settings:
      namespaces: [a, b]
`

func load(t *testing.T, text string, names ...string) (*config.Install, error) {
	path := filepath.Join(t.TempDir(), "lull.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	return file.Resolve(functions.All(), names, nil)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	otherCase := strings.NewReplacer("namespace:", "Namespace:", "quiet", "Quiet", "plan", "PLAN",
		"sweepEvery", "sweep_every", "podstatus", "PodStatus", "30m", "30M")
	for name, text := range map[string]string{
		"clean":             clean,
		"mark and CRLF":     "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":            utf16,
		"blank lines":       "\n" + strings.ReplaceAll(clean, "\n", "\n\n"),
		"letter case":       otherCase.Replace(clean),
		"several documents": "---\n" + strings.Replace(clean, "  workloadguard", "---\n# more\nfunctions:\n  workloadguard", 1) + "---\n",
		"variable as key":   strings.Replace(clean, "namespaces: [a, b]", "WORKLOADGUARD_NAMESPACES: a,b", 1),
	} {
		install, err := load(t, text)
		require.NoError(t, err, name)
		require.Len(t, install.Selected, 2, name)
		podstatus, guard := install.Selected[0], install.Selected[1]
		require.Equal(t,
			[]any{"ops", "quiet", "plan", 30 * time.Minute, "apply", 6 * time.Hour, map[string]string{"WORKLOADGUARD_NAMESPACES": "a,b"}},
			[]any{install.Namespace, install.Source, podstatus.Mode, podstatus.SweepEvery, guard.Mode, guard.SweepEvery, guard.Variables}, name)
	}
}

func TestMistakesAreRefusedByName(t *testing.T) {
	podstatus := func(options string) string { return "functions: {podstatus: {" + options + "}}" }
	for text, wanted := range map[string]string{
		"\nnamespce: x":                      `line 2: the file has no key "namespce"`,
		"mode: plan\n---\nMode: apply":       "line 3: mode was already set on line 1",
		"\r\n":                               "is empty",
		"mode:":                              "line 1: mode has no value",
		"functions:":                         "name each function",
		"env:\n\tA: b":                       "line 2: found character that cannot start any YAML value, such as a tab",
		"mode: shadow":                       "mode must be apply or plan",
		"version: 2":                         "version must be 1",
		"namespace: Not_OK":                  "namespace must be",
		"networkPolicy: maybe":               "networkPolicy must be true or false",
		"- a":                                "must be a mapping",
		"a: [":                               "line 1",
		"functions: {podstatos: {}}":         `no function "podstatos"`,
		"functions: {all: {mode: plan}}":     "name each function",
		"env: {LULL_MODE: apply}":            "LULL_MODE is set by lull",
		podstatus("sweepEvery: 7m"):          "functions.podstatus.sweepEvery must be",
		podstatus("sweepEvery: 15"):          "functions.podstatus.sweepEvery must be a duration",
		podstatus("idleWindow: 1s"):          "functions.podstatus.idleWindow must be",
		podstatus("maxScale: 0"):             "functions.podstatus.maxScale must be",
		podstatus("maxScale: 1.5"):           "functions.podstatus.maxScale must be a whole number",
		podstatus("settings: {a: b}"):        `functions.podstatus.settings has no key "a"`,
		podstatus("cronJob: {apiServer: x}"): "functions.podstatus.cronJob.apiServer must be",
		podstatus("resources: {requests: {memory: 1Gi}}"):                      "resources.requests.memory must be",
		"functions: {workloadguard: {settings: {hangTimeout: soon}}}":          "functions.workloadguard.settings.hangTimeout",
		"functions: {workloadguard: {env: {WORKLOADGUARD_NAMESPACES: other}}}": "settings.namespaces is the place for",
		strings.Repeat("#", 2<<20):                                             "over 1 MiB",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, wanted)
		require.NotContains(t, err.Error(), "\n")
	}
}

func TestSelection(t *testing.T) {
	names := func(functions []config.Resolved) (names []string) {
		for _, fn := range functions {
			names = append(names, fn.Name)
		}
		return names
	}
	install, err := load(t, "version: 1")
	require.NoError(t, err)
	require.Equal(t, []string{"podstatus", "nodepodprobe", "workloadguard"}, names(install.Selected))
	require.Equal(t, []string{"flowconfig", "vpcnode"}, names(install.Skipped))

	install, err = load(t, clean, "podstatus")
	require.NoError(t, err)
	require.Equal(t, []string{"podstatus"}, names(install.Selected))
}
