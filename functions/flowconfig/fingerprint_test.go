package flowconfig

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func parsed(t *testing.T, text string) podTemplate {
	t.Helper()
	var template podTemplate
	require.NoError(t, template.UnmarshalText([]byte(text)))
	return template.withDDPVolume("/firmware")
}

func cr(name, pool, network string) *nodeAgent {
	d := &nodeAgent{Spec: nodeAgentSpec{Pool: pool, Network: network}}
	d.Name, d.UID = name, types.UID("uid-"+name)
	return d
}

// These files must never be regenerated: a release that fails this test would
// restart every pod that an earlier one made.
func TestStoredFormat(t *testing.T) {
	p := policy{namespace: "edge", template: parsed(t, readFile(t, "testdata/template.yaml"))}
	two := claim{cr("a", poolP, "net"), 2}
	require.Equal(t, readFile(t, "testdata/fingerprint-v1.golden"), string(p.template.encode(two)))

	var stored metav1.ObjectMeta
	require.NoError(t, yaml.UnmarshalStrict([]byte(readFile(t, "testdata/pod-metadata-v1.yaml")), &stored))
	require.Equal(t, stored, p.newPod("n1", &nodeState{}, two).ObjectMeta)
}

func TestFingerprintIgnoresHowTheTemplateIsWritten(t *testing.T) {
	one := claim{cr("a", poolP, "net"), 1}
	edit := func(from, to string) string { return strings.Replace(testTemplate, from, to, 1) }
	asJSON, err := yaml.YAMLToJSON([]byte(testTemplate))
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(testTemplate)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"BOM, CRLF and a marker":    "\uFEFF" + strings.ReplaceAll("---\n"+testTemplate, "\n", "\r\n"),
		"comments and empty parts":  "\n# flows\n---\n---\n" + testTemplate + "---\n# end",
		"UTF-16":                    utf16,
		"JSON, with keys reordered": string(asJSON),
		"indented":                  "  " + strings.ReplaceAll(testTemplate, "\n", "\n  "),
		"another header":            strings.NewReplacer("apps/v1", "v1", "kind: Pod\n", "", "ignored", "other").Replace(testTemplate),
		"blank fields":              edit("spec:\n", "status: {}\nspec:\n  tolerations: []\n  affinity:\n"),
		"a node name":               edit("spec:\n", "spec:\n  nodeName: n9\n"),
		"the DDP volume spelt out":  edit("spec:\n", "spec:\n  volumes: [{name: iceddp, hostPath: {path: /firmware}}]\n"),
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, parsed(t, testTemplate).fingerprint(one), parsed(t, text).fingerprint(one))
			require.Equal(t, parsed(t, testTemplate).spec.Containers, parsed(t, text).spec.Containers)
		})
	}
}

func TestFingerprintTellsInputsApart(t *testing.T) {
	template, one := parsed(t, testTemplate), claim{cr("a", poolP, "net"), 1}
	edited := func(from, to string) string {
		return parsed(t, strings.Replace(testTemplate, from, to, 1)).fingerprint(one)
	}
	seen := map[string]string{}
	for name, fingerprint := range map[string]string{
		"unchanged":     template.fingerprint(one),
		"count":         template.fingerprint(claim{one.owner, 2}),
		"pool":          template.fingerprint(claim{cr("a", poolQ, "net"), 1}),
		"network":       template.fingerprint(claim{cr("a", poolP, "other"), 1}),
		"label":         edited("app: flows", "app: other"),
		"annotation":    edited("team: edge", "team: core"),
		"a false value": edited("privileged: true", "privileged: false"),
		"no value":      edited("privileged: true", ""),
		"two arguments": edited("image: uft:1", "image: uft:1\n      args: [a, b]"),
		"one argument":  edited("image: uft:1", "image: uft:1\n      args: [\"a\\n1:b\"]"),
	} {
		require.NotContains(t, seen, fingerprint, "%s is the same as %s", name, seen[fingerprint])
		seen[fingerprint] = name
	}
}
