package compat_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

// request is one to a function. Headers are names and values in turn.
type request struct {
	method, target, body string
	headers              []string
}

type reply struct {
	status int
	header http.Header
	body   string
}

func structured(event string) request {
	return request{method: http.MethodPost, body: event, headers: []string{"Content-Type", "application/cloudevents+json"}}
}

func binary(eventType string, headers ...string) request {
	required := []string{"Ce-Specversion", "1.0", "Ce-Id", "1", "Ce-Source", "test", "Ce-Type", eventType}
	return request{method: http.MethodPost, headers: append(required, headers...)}
}

func ping(headers ...string) request { return binary("dev.knative.sources.ping", headers...) }

func aboutNode(name string, headers ...string) request {
	return binary("dev.knative.apiserver.ref.update", append(headers, "Ce-Apiversion", "v1", "Ce-Kind", "Node", "Ce-Name", name)...)
}

func (r request) at(target string) request {
	r.target = target
	return r
}

func (r request) with(body string) request {
	r.body, r.headers = body, append(r.headers, "Content-Type", "application/json")
	return r
}

func (r request) send(t *testing.T, url string) reply {
	sent, err := http.NewRequestWithContext(t.Context(), r.method, url+r.target, strings.NewReader(r.body))
	require.NoError(t, err)
	// The server can then refuse a huge body without breaking the connection.
	sent.Header.Set("Expect", "100-continue")
	for i := 0; i < len(r.headers); i += 2 {
		sent.Header.Set(r.headers[i], r.headers[i+1])
	}
	response, err := http.DefaultClient.Do(sent)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// repliesOf sends requests to a function, at the URL that through gives for its own.
func (c *cluster) repliesOf(t *testing.T, p program, through func(url string) string) (found facts) {
	var url string
	serve := func(variables ...string) {
		_, own := c.asAdmin(t, p, variables...).Serve()
		url = through(own)
	}
	try := func(what string, r request) {
		got := r.send(t, url)
		found.add("HTTP, %s: status = %d", what, got.status)
		for _, name := range []string{"Lull-Serves", "Lull-Watched", "Ce-Specversion", "Ce-Type"} {
			if value := got.header.Get(name); value != "" {
				found.add("HTTP, %s: %s = %s", what, name, value)
			}
		}
		if got.header.Get("Ce-Type") != "" {
			found.addShape("HTTP, "+what+": ", got.body)
		}
	}
	const whole = "dev.knative.apiserver.resource.update"
	serve("LULL_FUNCTION=podstatus")
	try("readiness", request{method: http.MethodGet, target: "/health/readiness"})
	try("liveness", request{method: http.MethodGet, target: "/health/liveness"})
	try("a GET", request{method: http.MethodGet})
	try("another path", ping().at("/other"))
	try("a misspelt query", ping().at("/?dryrn=true"))
	try("no CloudEvent", request{method: http.MethodPost}.with("{}"))
	try("a broken envelope", structured("{"))
	try("a huge body", binary(whole).with(strings.Repeat(" ", 5<<20)))
	try("an event with no object", binary(whole).with("{}"))
	try("an impossible name", aboutNode("a/b"))
	try("an unrelated type", binary("com.example.other"))
	try("an absent object", aboutNode("absent"))
	c.unmark(t)
	try("another function's stamp", aboutNode("virtual-1", "Ce-Lullfunction", "other"))
	try("a dry run by query", aboutNode("virtual-1").at("/?dryRun=true"))
	try("a dry run by extension", ping("Ce-Lulldryrun", "true"))
	try("a reference event", aboutNode("virtual-1"))
	try("its repeat", aboutNode("virtual-1"))
	c.unmark(t)
	try("a whole object", binary(whole).with(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"default","name":"web"}}`))
	c.unmark(t)
	try("a structured ping", structured(`{"specversion":"1.0","id":"2","source":"test","type":"dev.knative.sources.ping"}`))

	serve("LULL_FUNCTION=podstatus", "LULL_AUTH_AUDIENCE=lull", "LULL_AUTH_ACCOUNTS=lull-system/lull-source")
	for what, account := range map[string]string{"an admitted token": "lull-source", "another account's token": "lull-podstatus"} {
		config, err := c.Applier.As(t.Context(), rig.Namespace, account, "lull")
		require.NoError(t, err)
		try(what, ping("Authorization", "Bearer "+config.BearerToken))
	}
	try("no token", ping())

	serve("LULL_FUNCTION=flowconfig")
	try("readiness with a wrong setting", request{method: http.MethodGet, target: "/health/readiness"})
	try("an event with a wrong setting", ping())
	return found
}

// garbled is the URL of a proxy that breaks a function's contract.
func garbled(t *testing.T, function string) string {
	target, err := url.Parse(function)
	require.NoError(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(response *http.Response) error {
			response.Header.Del("Lull-Serves")
			if response.StatusCode == http.StatusUnprocessableEntity {
				response.StatusCode = http.StatusBadRequest
			}
			return nil
		},
	})
	t.Cleanup(proxy.Close)
	return proxy.URL
}
