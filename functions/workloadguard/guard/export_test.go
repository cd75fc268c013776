package guard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

// spellings gives a setting as a manifest may hold it.
func spellings(setting string) []any {
	name, value, _ := strings.Cut(setting, "=")
	if !strings.HasPrefix(name, "-") {
		return []any{map[string]any{"name": name, "value": value}, []any{"sh", "-c", name + `="` + value + `" run`}}
	}
	return []any{[]any{setting}, []any{name, value}, []any{"sh", "-c", "run " + name + " " + value + " --verbose"}}
}

func TestSettingsThatOnlyMentionASecretAreAccepted(t *testing.T) {
	for _, setting := range []string{
		"--token-file=/var/run/token", "--secret-name=foo", "--token-ttl=10m", "--password=$(DB_PASSWORD)", "ALLOW_EMPTY_PASSWORD=false",
		"--authorization-mode=Node,RBAC", "--authentication-token-webhook=true", "--tls-private-key=/etc/tls/tls.key", "--token=${TOKEN}",
		"--image-pull-secret=regcred", "--tls-secret=kube-system/serving", "--token-audience=sts.amazonaws.com", "--secretNamespace=net",
		"--token-refresh=90s", "--api-key-header=X-Key", "--password-min-length=12", "--bypass=cache", "--token=$TOKEN",
		"GOOGLE_APPLICATION_CREDENTIALS=/var/secrets/key.json", "TOKEN_URL=https://idp.example.com/token", "MAX_TOKENS=4096",
		"TOKENIZER=bert", "SECRETS_PROVIDER=vault", "Authorization=Bearer $(TOKEN)", "DSN=postgres://app:$(PASSWORD)@db/shop", "PWD=src",
	} {
		for _, spelling := range spellings(setting) {
			assert.Empty(t, secretsIn("", spelling), spelling)
		}
	}
	assert.Empty(t, secretsIn("", []any{"--use-token", "serve", "run --token=$(cat /run/token)"}))
}

func TestRealSecretsAreRefused(t *testing.T) {
	for _, setting := range []string{
		"DB_PASSWORD=12345678", "PIN_PASSWORD=1234", "PGPASSWORD=p", "DB_PASS=p", "MYSQL_PWD=p", "DB_PASSWORD_PROD=p", "PASSWORD2=p",
		"--password=p", "--apiKey=k", "--client-secret=$(PREFIX)abc", "--token=$ecret", "PASSWORD=${PASSWORD:-default}", "PASSWORD=!@#%",
		"AWS_SECRET_ACCESS_KEY=/Jal+rXUt/K7MDENG", "SECRET_KEY_BASE=abc", "FILE_SERVER_PASSWORD=p", "TOKEN=10m",
		"DB_URL=postgres://app:p@db/shop", "TOKEN_URL=https://app:p@idp/token", "HOOK=https://example.com/?a=1&token=t",
		"--dsn=server=db;password=p", "--header=Bearer abc", "KEY=-----BEGIN EC PRIVATE KEY-----",
	} {
		for _, spelling := range spellings(setting) {
			assert.NotEmpty(t, secretsIn("", spelling), spelling)
		}
	}
	assert.NotEmpty(t, secretsIn("", `{"user": "app", "password": "p"}`))
}
