package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/base/redact"
)

func knowing(keysAndValues ...string) *redact.Secrets {
	secrets := &redact.Secrets{}
	for i := 0; i < len(keysAndValues); i += 2 {
		secrets.Learn(keysAndValues[i], keysAndValues[i+1])
	}
	return secrets
}

func marshalled(marshal func(any) ([]byte, error)) func(string) string {
	return func(text string) string {
		data, _ := marshal(map[string]any{"outer": map[string]string{"inner": text}})
		return string(data)
	}
}

func TestAValueIsMaskedHoweverItIsWritten(t *testing.T) {
	quotings := map[string]func(string) string{
		"plain": func(text string) string { return text },
		"YAML":  marshalled(yaml.Marshal), "JSON": marshalled(json.Marshal), "Go": strconv.Quote, "ASCII": strconv.QuoteToASCII,
		"indented": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n    ") },
	}
	encodings := map[string]func(string) string{
		"query": url.QueryEscape, "HTML": html.EscapeString,
		"comment":   func(text string) string { return strings.ReplaceAll(text, "\n", "\n# ") },
		"last line": func(text string) string { return text[strings.LastIndex(strings.TrimSpace(text), "\n")+1:] },
		"folded":    func(text string) string { return regexp.MustCompile(`(?s).{7}`).ReplaceAllString(text, "$0\n  ") },
	}
	for _, value := range []string{
		"-----BEGIN KEY-----\nZq81/abc+def\nZq82ghijkl==\n-----END KEY-----\n",
		"\tZq81 'one' \"two\" \\n <é😀> & 100%41 \nZq82: again",
		strings.Repeat("Zq8 is a word, ", 12) + "and long enough to fold",
		`Zq8"&\ staple!`,
	} {
		secrets := knowing("file", value)
		check := func(name, text string) {
			masked := secrets.Text("before " + text + " after")
			assert.NotContains(t, masked, "Zq8", name)
			assert.Regexp(t, `(?s)^before .*\*\*\*.* after$`, masked, name)
		}
		for name, quote := range quotings {
			for outer, again := range quotings {
				check(name+" in "+outer, again(quote(value)))
			}
			for prefix := range 3 {
				encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(":", prefix) + quote(value)))
				assert.Equal(t, "Basic ***", secrets.Text("Basic "+encoded), name)
			}
		}
		for name, encode := range encodings {
			check(name, encode(value))
		}
	}
}

func TestAnEverydayWordGarblesNothingElse(t *testing.T) {
	secrets := knowing("username", "admin", "stage", "production", "port", "5432", "debug", "true", "n", "1", "password", "postgres")
	for text, wanted := range map[string]string{
		"ask the admin about production in 1 day":  "",
		"administrator production-eu 15432":        "",
		"debug: true":                              "",
		"Service postgres-primary, not postgresql": "",
		"admin": "***",
		"user: admin\nstage: 'production'\nport: 1": "user: ***\nstage: '***'\nport: 1",
		`{"user":"admin","port":5432}`:              `{"user":"***","port":***}`,
		"--user=admin -ppostgres":                   "--user=*** -p***",
		"db://admin:postgres@host":                  "db://***:***@host",
		"cannot log in with postgres.":              "cannot log in with ***.",
	} {
		if wanted == "" {
			wanted = text
		}
		assert.Equal(t, wanted, secrets.Text(text))
	}
	assert.Equal(t, "admin", secrets.Name("admin"))
	assert.Equal(t, "containers[name=admin].ports[name=admin].port", secrets.Name("containers[name=admin].ports[name=admin].port"))
}

func TestAPasswordThatIsTakenOutOfAFileIsMasked(t *testing.T) {
	secrets := knowing("file", "db:\n  host: db.shop\n  password: Zq81x!\n", "url", "db://me:Zq82x!@host")
	assert.Equal(t, "db: *** and *** at db.shop", secrets.Text("db: Zq81x! and Zq82x! at db.shop"))
}

func TestAChangeHidesWhatASecretReplaces(t *testing.T) {
	from, to := knowing("a", "Zq81x!").Change([]byte(`["-x","earlier"]`), []byte(`["-x","Zq81x!",9007199254740993]`))
	assert.Equal(t, `"***" ["-x","***",9007199254740993]`, fmt.Sprintf("%s %s", from, to))
}

func TestAMaskedErrorKeepsItsCause(t *testing.T) {
	err := knowing("a", "zq81x-a").Error(errors.Join(errors.New("zq81x-a"), io.EOF))
	require.EqualError(t, err, "***\nEOF")
	require.ErrorIs(t, err, io.EOF)
}

func TestACloneLearnsApart(t *testing.T) {
	secrets := knowing("a", "Zq81x!")
	clone := secrets.Clone()
	clone.Learn("b", "Zq82xy!")
	assert.Equal(t, "*** Zq82xy!", secrets.Text("Zq81x! Zq82xy!"))
	assert.Equal(t, "*** ***", clone.Text("Zq81x! Zq82xy!"))
}

func TestAPasswordIsMaskedWhole(t *testing.T) {
	for file, password := range map[string]string{
		"USER=bob\nPASSWORD=Xy7;pQ2zz9\n":               "Xy7;pQ2zz9",
		"password: Xy7p,Q2zz9 # new\n":                  "Xy7p,Q2zz9",
		"password = Xy7p Q2zz9\r\nuser = bob":           "Xy7p Q2zz9",
		"machine db login bob password Xy7pQ2zz9\n":     "Xy7pQ2zz9",
		"machine db\n  password Xy7pQ2zz9\n  login bob": "Xy7pQ2zz9",
		"db:5432:*:bob:Xy7p\\:Q2zz9\n":                  "Xy7p:Q2zz9",
	} {
		assert.Equal(t, "tried *** twice", knowing("file", file).Text("tried "+password+" twice"), file)
	}
	assert.Equal(t, "bob-***", knowing("password", "correcthorse").Text("bob-correcthorse"))
}

func TestAShortenedValueIsMasked(t *testing.T) {
	const token = "Zq81abcdefghij0123456789ABCDEFGHIJ012345"
	for _, value := range []string{token, "user: bob\ntoken: " + token} {
		assert.Equal(t, `bad "***" and ***,next`, knowing("a", value).Text(fmt.Sprintf("bad %.30q and %s,next", token, token)))
	}
	hook := "https://example.com/" + token
	assert.Equal(t, "*** https://example.com/docs", knowing("a", hook).Text(hook[:40]+" https://example.com/docs"))
}

func TestPlainSettingsGarbleNothingElse(t *testing.T) {
	secrets := knowing("namespace", "kube-system", "class", "ingress-nginx",
		"secret.yaml", "replicas: 3\nenabled: true\nauth: none\nkey: name\ntoken: default\n# The password must be long.\n")
	for _, text := range []string{
		"get pod kube-system/coredns", "ingress-nginx must start", "enabled: true, replicas: 30", "the name of the default pod is none",
	} {
		assert.Equal(t, text, secrets.Text(text))
	}
	assert.Equal(t, "a:\n  ***\nns=*** t=***", secrets.Text("a:\n  replicas: 3\nns=kube-system t=default"))
}
