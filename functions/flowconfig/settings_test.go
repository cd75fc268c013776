package flowconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
)

func TestBadTemplatesAreExplainedAndNeverQuoted(t *testing.T) {
	const secret = "hunter2"
	uftWith := func(fields string) string { return "spec:\n  containers:\n  - {name: uft, " + fields + "}\n" }
	for _, bad := range []struct{ template, why string }{
		{"/etc/hunter2.yaml", "not the name of a file"},
		{"# hunter2", "0 YAML documents"},
		{uftWith("") + "---\nhunter2: 1", "2 YAML documents"},
		{"kind: hunter2\n" + uftWith(""), "kind must be Pod"},
		{"spec: {initContainers: [{name: uft}], containers: [{name: hunter2}]}", "no container named uft"},
		{"metadata: {name: hunter2}", "no container named uft"},
		{"spec:\n  a: b\n  c: hunter2: d", "not valid YAML, near line 3"},
		{"  kind: Pod\n" + uftWith("image: hunter2"), "not valid YAML"},
		{uftWith("image: *hunter2"), "not valid YAML"},
		{uftWith("image: !!int hunter2"), "not valid YAML"},
		{uftWith("image: {{hunter2: 1}}"), "not valid YAML"},
		{uftWith("hunter2: a, hunter2: b"), "repeats a key, near line 3"},
		{uftWith("imagee: hunter2"), `unknown field "spec.containers[0].imagee"`},
		{uftWith("Image: hunter2"), `unknown field "spec.containers[0].Image"`},
		{uftWith("env: [{name: A, value:hunter2}]"), "colon with no space"},
		{uftWith("env: [{name: A, value: a,hunter2}]"), "stray comma"},
		{uftWith("tty: hunter2"), "spec.containers.tty must be of type bool"},
		{uftWith("env: [{name: A, value: 2222}]"), "spec.containers.env.value must be of type string"},
		{uftWith("ports: [{containerPort: 222222222222}]"), "containerPort must be of type int32"},
		{uftWith("resources: {limits: {cpu: hunter2}}"), "malformed quantity"},
		{uftWith("resources: {limits: {cpu: .inf}}"), "not finite"},
		{"metadata: {creationTimestamp: hunter2}\n" + uftWith(""), "does not fit its field"},
		{uftWith("image: hunter2\xff"), "neither UTF-8 nor UTF-16"},
		{uftWith("") + strings.Repeat("#", 64<<10), "over 64 KiB"},
		{uftWith("args: [&a " + strings.Repeat(secret, 1000) + strings.Repeat(", *a", 100) + "]"), "aliases expand"},
	} {
		t.Run(bad.why, func(t *testing.T) {
			_, err := Function.Configure(map[string]string{"FLOWCONFIG_TEMPLATE": bad.template})
			require.ErrorContains(t, err, "FLOWCONFIG_TEMPLATE")
			require.ErrorContains(t, err, bad.why)
			require.NotContains(t, err.Error(), secret)
			require.NotContains(t, err.Error(), "2222")
		})
	}
}

func TestBadSettingsNameTheirVariable(t *testing.T) {
	for variable, values := range map[string][]string{
		"FLOWCONFIG_NAMESPACE":       {"a,b", "Edge", "a/b"},
		"FLOWCONFIG_DDP_PATH":        {"firmware", "/lib/../etc"},
		"FLOWCONFIG_MAX_UNAVAILABLE": {"0", "0%", "-1", "101%", "1.5", "%", "all"},
		"FLOWCONFIG_NODE_SELECTOR":   {"a in (b"},
	} {
		for _, value := range values {
			_, err := Function.Configure(map[string]string{"FLOWCONFIG_TEMPLATE": testTemplate, variable: value})
			require.ErrorContains(t, err, variable, value)
		}
	}
}

func TestManifestsNeedNoTemplate(t *testing.T) {
	spec, err := Function.Configure(nil)
	require.True(t, function.IsUnset(err), err)
	require.Equal(t, []string{served}, spec.Watches[0].Namespaces)
}

func TestBudget(t *testing.T) {
	for _, c := range []struct {
		text       string
		pods, want int
	}{{"2", 100, 2}, {"10%", 100, 10}, {"10%", 101, 11}, {"1%", 0, 1}, {"100%", 7, 7}} {
		var b budget
		require.NoError(t, b.UnmarshalText([]byte(c.text)))
		require.Equal(t, c.want, b.of(c.pods), "%s of %d", c.text, c.pods)
	}
}
