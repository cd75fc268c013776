package guard

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/kube"
)

func TestSelectTakesKubectlsSpellings(t *testing.T) {
	selection, err := Select("", "net", []string{
		"ds/a", "DaemonSet/a", "daemonsets.apps/a", "DAEMONSETS.v1.apps/b",
		"deploy/a", "Deployment.apps/a", "deployments/c.d",
	})
	require.NoError(t, err)
	require.Equal(t, Selection{name: "a", namespace: "net", workloads: []selected{
		{kube.DaemonSets.Kind, "a"}, {kube.DaemonSets.Kind, "b"}, {kube.Deployments.Kind, "a"}, {kube.Deployments.Kind, "c.d"},
	}}, selection)
}

func TestSelectNamesWhatIsWrong(t *testing.T) {
	var many []string
	for i := range api.MaxWorkloads + 1 {
		many = append(many, fmt.Sprint("ds/a", i))
	}
	for _, c := range []struct {
		name, namespace string
		arguments       []string
		want            string
	}{
		{"", "net", []string{"sts/a"}, `"sts/a" is not daemonset/NAME`},
		{"", "net", []string{"daemonsets.apps.kruise.io/a"}, "is not daemonset/NAME"},
		{"", "net", []string{"agent"}, `"agent" is not daemonset/NAME`},
		{"", "net", []string{"ds", "agent"}, "write ds/NAME"},
		{"", "net", []string{"ds/a/status"}, "names no DaemonSet"},
		{"", "net", nil, "not 0"},
		{"", "net", many, "not 65"},
		{"", "a/b", []string{"ds/a"}, "name of a namespace"},
		{"My Guard", "net", []string{"ds/a"}, "name of a guard"},
	} {
		_, err := Select(c.name, c.namespace, c.arguments)
		require.ErrorContains(t, err, c.want)
	}
}

func TestSecretsAreFoundByPath(t *testing.T) {
	var container map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(`
args: [--verbose, --api-key, k, --token-file, /run/token, --password=p, --use-token, --port, "80"]
env:
- {name: DB_PASSWORD, value: p}
- {name: secret.key, value: k}
- {name: DB_URL, value: "postgres://app:p@db/shop"}
- {name: LOG_LEVEL, value: debug}
- {name: TOKEN_PATH, value: /run/token}
- {name: EMPTY_TOKEN, value: ""}
- {name: API_TOKEN, valueFrom: {secretKeyRef: {name: api-secret, key: token}}}
livenessProbe: {httpGet: {httpHeaders: [{name: Authorization, value: Basic eA==}]}}
`), &container))
	require.Equal(t, []string{
		"args[2]", "args[5]",
		"env[name=DB_PASSWORD].value", "env[name=secret.key].value", "env[name=DB_URL].value",
		"livenessProbe.httpGet.httpHeaders[name=Authorization].value",
	}, secretsIn("", container))
}
