package redact_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/redact"
)

func TestLine(t *testing.T) {
	for text, wanted := range map[string]string{
		"node v1 is not ready":                  "node v1 is not ready",
		"a\nb\x1b[31m\u202ec":                   `a\nb\x1b[31m\u202ec`,
		"run --db-password=x --api_key y --v 2": "run --db-password=*** --api_key *** --v 2",
		`AWS_SECRET_ACCESS_KEY="a b" next`:      "AWS_SECRET_ACCESS_KEY=*** next",
		"Authorization: Bearer abc.def":         "Authorization: Bearer ***",
		"https://me:pw@host/path":               "https://me:***@host/path",
		"smtp://me@example.com:pw@host":         "smtp://me@example.com:***@host",
		"postgres://me:p@w@host/a@b":            "postgres://me:***@host/a@b",
		`secrets "db" is forbidden`:             `secrets "db" is forbidden`,
		"unknown flag: --token-files: see help": "unknown flag: --token-files: see help",
	} {
		require.Equal(t, wanted, redact.Line(text))
	}
}

func TestJSON(t *testing.T) {
	for _, c := range []struct{ kind, path, value, wanted string }{
		{"Pod", "spec.containers", `[{"env":[{"name":"A","value":"x"}],"image":"web"}]`, `[{"env":[{"name":"A","value":"***"}],"image":"web"}]`},
		{"Pod", "metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]", `"{}"`, `"***"`},
		{"Pod", "spec.volumes[name=v].secret.secretName", `"tls"`, `"tls"`},
		{"Pod", "spec.activeDeadlineSeconds", `9007199254740993`, `9007199254740993`},
		{"ConfigMap", "data[password.txt]", `"x"`, `"***"`},
		{"ConfigMap", "data[app.yaml]", `"db:\n  password: a b\n  secretName: tls\n"`, `"db:\n  password: ***\n  secretName: tls\n"`},
		{"ConfigMap", "data[app.json]", `"{\"apiKey\": \"a\\\"b\",\"host\":\"db\"}"`, `"{\"apiKey\": ***,\"host\":\"db\"}"`},
		{"Site", "spec", `{"passwords":["x"],"secretNames":["tls"]}`, `{"passwords":["***"],"secretNames":["tls"]}`},
		{"Site", "spec.extraEnv[name=A].value", `"x"`, `"***"`},
		{"Pod", "spec.containers[name=a].env[name=app.keys[0]].value", `"x"`, `"***"`},
		{"Site", "spec.env[name=A].source.value", `"x"`, `"***"`},
		{"Site", "spec", `{"env":{"a.b":"x"},"headers":{"Cookie":"x"}}`, `{"env":{"a.b":"***"},"headers":{"Cookie":"***"}}`},
		{"Site", "spec.requestHeaders", `[{"name":"A","value":"x"}]`, `[{"name":"A","value":"***"}]`},
		{"Site", "spec.params[name=db.password].value", `"x"`, `"***"`},
		{"Site", "spec.params", `[{"name":"token","value":"x"},{"name":"a","value":"y"}]`, `[{"name":"token","value":"***"},{"name":"a","value":"y"}]`},
		{"Site", "metadata.labels[secrets.example.com/team]", `"a"`, `"a"`},
		{"Secret", "data[tls.key]", `"eA=="`, `"***"`},
	} {
		assert.Equal(t, c.wanted, string(redact.JSON(c.kind, c.path, []byte(c.value))))
	}
}

func TestAVariableIsShownUnlessItsNameSuggestsASecret(t *testing.T) {
	for name, shown := range map[string]bool{"LOG_LEVEL": true, "QUEUE_PORT": true, "DB_PASS": false, "PGPASSWORD": false, "SIGNING_KEY": false, "api-token": false} {
		masked := redact.JSONWithVariables("Pod", "spec.containers[name=a].env[name="+name+"].value", []byte(`"text"`))
		require.Equal(t, shown, string(masked) == `"text"`, name)
	}
	const url = `"postgres://bob:hunter2@db"`
	require.NotContains(t, string(redact.JSONWithVariables("Pod", "spec.containers[name=a].env[name=URL].value", []byte(url))), "hunter2")
}
