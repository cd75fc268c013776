package replay_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/operate/replay"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

var saved = sources.Hint{ID: "e1", Function: "podstatus", Action: function.Update, Object: kube.Pods.Ref("shop", "web")}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readText(t *testing.T, text string) ([]replay.Item, error) {
	path := filepath.Join(t.TempDir(), "events")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return replay.ReadFiles([]string{path})
}

func TestSavedEventFormat(t *testing.T) {
	e := saved.Event("lull-event")
	e.SetTime(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
	require.JSONEq(t, string(must(os.ReadFile("testdata/event-v1.json"))), string(must(json.Marshal(e))))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	pretty := string(must(os.ReadFile("testdata/event-v1.json")))
	var compact bytes.Buffer
	require.NoError(t, json.Compact(&compact, []byte(pretty)))
	line, asYAML := compact.String(), string(must(yaml.JSONToYAML([]byte(pretty))))
	utf16 := func(order unicode.Endianness) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(pretty + pretty))
	}
	for name, text := range map[string]string{
		"joined":              pretty + pretty,
		"JSON Lines":          "\n" + line + "\n\n  \n" + line,
		"batch":               "[" + line + "," + pretty + "]",
		"marks and CRLF":      strings.Repeat("\uFEFF"+strings.ReplaceAll(pretty, "\n", "\r\n"), 2),
		"UTF-16":              utf16(unicode.LittleEndian),
		"UTF-16 big-endian":   utf16(unicode.BigEndian),
		"letter case":         strings.NewReplacer("specversion", "specVersion", `"id"`, `"ID"`, `"type"`, `"Type"`).Replace(line + line),
		"another time format": strings.ReplaceAll(line+line, "02T03", "02 03"),
		"YAML":                "# saved\n---\n" + asYAML + "---\n" + asYAML + "---\n",
	} {
		items, err := readText(t, text)
		require.NoError(t, err, name)
		require.Len(t, items, 2, name)
		require.Equal(t, []sources.Hint{saved, saved}, []sources.Hint{items[0].Hint, items[1].Hint}, name)
	}
}

func TestABadFileGivesNoEventAndNamesTheCause(t *testing.T) {
	good := string(must(os.ReadFile("testdata/event-v1.json")))
	for text, cause := range map[string]string{
		"\n":                       "it holds no event",
		good + good[:50]:           "event 2: the file ends in the middle",
		good + "{,}":               "event 2: line 16",
		good + `{"kind":"Pod"}`:    "event 2: not a valid CloudEvent",
		"just words":               "not a CloudEvent",
		strings.Repeat("[", 20000): "exceeded max depth",
		"{\x00}\x00":               "neither UTF-8 nor UTF-16",
		"\xff\xd8\xff":             "neither UTF-8 nor UTF-16",
	} {
		items, err := readText(t, text)
		require.ErrorContains(t, err, cause)
		require.Empty(t, items)
	}
}
