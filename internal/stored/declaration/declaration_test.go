package declaration_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

const dataKey = "declaration.json"

var (
	adds    = []function.Action{function.Add}
	widgets = kube.Kind{Group: "example.com", Version: "v1", Name: "Widget", Plural: "widgets", Namespaced: true, Custom: true, Optional: true}
	secrets = kube.Kind{Version: "v1", Name: "Secret", Plural: "secrets", Namespaced: true}
)

// example sets every field.
func example() declaration.Declaration {
	return declaration.Declaration{
		Name: "widgets", Summary: "Keeps widgets", Mode: kube.Plan, Source: declaration.Quiet, SweepEvery: 6 * time.Hour, Digest: "0f3c",
		Adapted: true, ReportsFaults: true,
		Watches: []function.Watch{{
			Kind: widgets, Namespaces: []string{"shop"}, Names: []string{"a"}, Selector: "app=web", FieldSelector: "metadata.name!=b",
			On: adds, Fields: []string{"spec"}, KeyFields: []string{"spec.nodeName"},
			OwnedBy: kube.Kind{Group: "apps", Name: "Deployment"}, Metadata: true,
			QuietKeyFields: true, QuietOnly: true, Patience: time.Minute,
		}},
		Permissions: []function.Permission{
			{Kind: kube.Pods.Kind, Subresource: "status", Verbs: []string{"patch"}, Namespace: "shop", Names: []string{"web"}},
		},
		Finalizers: []function.Finalizer{{Kind: widgets, Name: "example.com/cleanup"}},
	}
}

func encode(t *testing.T, d declaration.Declaration) *corev1.ConfigMap {
	configMap, err := d.ConfigMap(rig.Namespace)
	require.NoError(t, err)
	return configMap
}

func TestTheStoredFormat(t *testing.T) {
	golden, err := os.ReadFile("testdata/declaration-v1.yaml")
	require.NoError(t, err)
	var stored corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(golden, &stored))
	require.Equal(t, &stored, encode(t, example()))

	read, err := declaration.Decode(&stored)
	require.NoError(t, err)
	require.Equal(t, example(), read)
}

func TestDecodeNamesWhatIsWrong(t *testing.T) {
	for _, slip := range []struct{ old, replacement, want string }{
		{"{", "<", "invalid character"},
		{`"version": 1,`, "", "must have version 1"},
		{`"version": 1,`, `"version": 2, "watches": 7,`, "later release"},
		{`"name": "widgets"`, `"name": "other"`, "must be named lull-other-declaration"},
		{`"name": "widgets"`, `"name": "../a"`, "cannot be the name of a function"},
		{"Keeps", `\u001b[2J`, "one line of text"},
		{"Keeps", strings.Repeat("a", declaration.MaxBytes), "the limit is"},
		{`"plan"`, `"shadow"`, "apply or plan"},
		{`"quiet"`, `"loud"`, "quiet or stock"},
		{"6h0m0s", "0s", "sweepEvery"},
		{"1m0s", "-1m", "patience"},
		{`"resource": "widgets"`, `"resource": "pods/web/log"`, "cannot be a kind"},
		{`"Deployment"`, `"a b"`, "cannot be the kind of an owner"},
		{"app=web", "==", "label selector"},
		{`"add"`, `"create"`, "not add, update or delete"},
		{`"spec"`, `"spec..x"`, "not a field path"},
		{`"spec"`, `"spec.containers[*].env[value=guess].name"`, "confirm a guess"},
		{`"spec"`, `"spec.containers[*].args[--token=guess]"`, "confirm a guess"},
		{`"a"`, `""`, "empty"},
		{`"a"`, strings.Repeat(`"a",`, declaration.MaxRequests) + `"a"`, "501 requests"},
	} {
		configMap := encode(t, example())
		configMap.Data[dataKey] = strings.Replace(configMap.Data[dataKey], slip.old, slip.replacement, 1)
		_, err := declaration.Decode(configMap)
		require.ErrorContains(t, err, slip.want)
	}
}

func TestDecodeAllowsForEditorsAndLaterFields(t *testing.T) {
	configMap := encode(t, example())
	text := strings.Replace(configMap.Data[dataKey], "{", `{"later": true,`, 1)
	configMap.Data[dataKey] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	read, err := declaration.Decode(configMap)
	require.NoError(t, err)
	require.Equal(t, example(), read)
}

func TestKeyFieldsCanOnlyBeReferences(t *testing.T) {
	disguised := secrets
	disguised.Name, disguised.Custom = "Widget", true
	for _, c := range []struct {
		kind    kube.Kind
		path    string
		allowed bool
	}{
		{kube.Pods.Kind, "spec.nodeName", true},
		{kube.Pods.Kind, "metadata.ownerReferences[controller=true].name", true},
		{widgets, "spec.targetRef.name", true},
		{secrets, "metadata.labels[example.com/owner]", true},
		{secrets, "data.password", false},
		{secrets, "data.userName", false},
		{disguised, "data.name", false},
		{secrets, "metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]", false},
		{kube.ConfigMaps.Kind, "data.name", false},
		{kube.Pods.Kind, "spec.containers[name=app].env[name=TOKEN].value", false},
		{kube.Pods.Kind, "spec.containers[name=app].env[value=guess].name", false},
		{widgets, "spec.password", false},
	} {
		d := example()
		d.Watches = []function.Watch{{Kind: c.kind, On: adds, KeyFields: []string{c.path}}}
		_, err := d.ConfigMap(rig.Namespace)
		if c.allowed {
			require.NoError(t, err, c.path)
		} else {
			require.ErrorContains(t, err, "could hold data", c.path)
		}
		require.Equal(t, c.allowed, len(declaration.WithReferencesOnly(d.Watches)[0].KeyFields) == 1, c.path)
	}
}

func TestABadDeclarationHidesNoOther(t *testing.T) {
	cluster := rig.Shared(t)
	cluster.EnsureNamespace(t, rig.Namespace)
	for name, version := range map[string]int{"a": 0, "b": 1, "c": 2} {
		d := example()
		d.Name = name
		configMap := encode(t, d)
		configMap.Data[dataKey] = strings.Replace(configMap.Data[dataKey], `"version": 1`, fmt.Sprint(`"version": `, version), 1)
		_, err := kube.ConfigMaps.Create(t.Context(), cluster.Client(), configMap, "")
		require.NoError(t, err)
	}

	valid, invalid, err := declaration.List(t.Context(), cluster.Admin, rig.Namespace)
	require.NoError(t, err)
	require.Len(t, valid, 1)
	require.Len(t, invalid, 2)
	require.Equal(t, []string{"a", "b", "c"}, []string{invalid[0].Function, valid[0].Name, invalid[1].Function})
	require.ErrorIs(t, invalid[1], declaration.ErrNewer)

	got, err := declaration.Get(t.Context(), cluster.Admin, rig.Namespace, "b")
	require.NoError(t, err)
	require.Equal(t, &valid[0], got)
	_, err = declaration.Get(t.Context(), cluster.Admin, rig.Namespace, "c")
	require.ErrorIs(t, err, declaration.ErrNewer)
	got, err = declaration.Get(t.Context(), cluster.Admin, rig.Namespace, "absent")
	require.NoError(t, err)
	require.Nil(t, got)
}

func TestTheSelectorLeavesOutWhatIsOwn(t *testing.T) {
	for _, kind := range []kube.Kind{kube.Pods.Kind, kube.Deployments.Kind, kube.ConfigMaps.Kind} {
		for _, watched := range []string{"", "app=web"} {
			selector, err := labels.Parse(declaration.SelectorWithoutOwn(function.Watch{Kind: kind, Selector: watched}))
			require.NoError(t, err)
			own := labels.Set{"app": "web", "app.kubernetes.io/part-of": "lull"}
			require.False(t, selector.Matches(own))
			require.True(t, selector.Matches(labels.Set{"app": "web", declaration.KnativeServiceLabel: "shop"}))
			require.Equal(t, watched == "", selector.Matches(labels.Set{}))
		}
	}
}

// Declarations store this digest, so it must not change.
func TestTheDigestOfSettingsIsPinned(t *testing.T) {
	require.Equal(t, "44136fa355b3678a1146ad16f7e8649e", declaration.SettingsDigest(nil))
	require.Equal(t, "3eda2f06741f1d082a60e34bf134dace", declaration.SettingsDigest(map[string]string{"B": "2", "A": "1", "UNSET": ""}))
}
