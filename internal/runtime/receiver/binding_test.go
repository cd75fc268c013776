package receiver_test

import (
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/kube"
)

func binary(body string) request {
	return request{method: http.MethodPost, target: "/", body: body, headers: map[string]string{
		"Ce-Specversion": "1.0", "Ce-Id": "e1", "Ce-Source": "t", "Ce-Type": "dev.knative.apiserver.ref.add",
		"Ce-Kind": "Node", "Content-Type": "application/json",
	}}
}

func (r request) with(name, value string) request {
	r.headers = maps.Clone(r.headers)
	r.headers[name] = value
	return r
}

func (r request) gzipped(t *testing.T) request {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(r.body))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	r.body = packed.String()
	return r.with("Content-Encoding", "gzip")
}

func TestWhatOtherToolsSendIsRead(t *testing.T) {
	const reference = `{"kind":"Node","name":"n1"}`
	for name, c := range map[string]struct {
		request
		name string
	}{
		"an escape":             {binary("").with("Ce-Name", "a%2Eb%2ec"), "a.b.c"},
		"an escaped escape":     {binary("").with("Ce-Name", "a%252Eb"), "a%2Eb"},
		"UTF-8":                 {binary("").with("Ce-Name", "%C3%A9+%20"), "é+ "},
		"a bare percent sign":   {binary("").with("Ce-Name", "100%-%2"), "100%-%2"},
		"a quoted string":       {binary("").with("Ce-Name", `"a\"%2Eb"`), `a".b`},
		"an escaped version":    {binary(reference).with("Ce-Specversion", "1%2E0").with("Ce-Time", "2026-01-02T03%3A04%3A05Z"), "n1"},
		"a source as Go sends":  {binary(reference).with("Ce-Source", "https://[fe80::1%25en0]/100%25"), "n1"},
		"no escapes in JSON":    {structured(strings.Replace(nodeEvent, "n1", "a%2Eb", 1)).with("Ce-Name", "%C0%A0"), "a%2Eb"},
		"gzip, structured":      {structured(nodeEvent).gzipped(t), "n1"},
		"gzip, binary":          {binary(reference).gzipped(t).with("Content-Encoding", "X-GZIP"), "n1"},
		"gzip of nothing":       {binary("").with("Ce-Name", "n1").with("Content-Encoding", "gzip"), "n1"},
		"identity":              {structured(nodeEvent).with("Content-Encoding", "identity"), "n1"},
		"a file with a mark":    {binary("\uFEFF" + reference + "\r\n"), "n1"},
		"a charset, other case": {structured(nodeEvent).with("Content-Type", "Application/CloudEvents+JSON; charset=UTF-8"), "n1"},
	} {
		t.Run(name, func(t *testing.T) {
			var got kube.Ref
			answer := c.to(handling(func(d receiver.Delivery) ([]engine.Result, error) {
				got = d.Hint.Object
				return nil, nil
			}))
			require.Equal(t, http.StatusNoContent, answer.Code, answer.Body.String())
			require.Equal(t, c.name, got.Name)
		})
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	cut := structured(nodeEvent).gzipped(t)
	cut.body = cut.body[:len(cut.body)-10]
	for name, c := range map[string]struct {
		request
		status int
		says   string
	}{
		"an overlong escape": {binary("").with("Ce-Name", "%C0%A0"), 400, "Ce-Name"},
		"another coding":     {structured(nodeEvent).with("Content-Encoding", "br"), 415, `Content-Encoding "br"`},
		"two codings":        {structured(nodeEvent).with("Content-Encoding", "gzip, gzip"), 415, "Content-Encoding"},
		"not gzip after all": {structured(nodeEvent).with("Content-Encoding", "gzip"), 400, "gzip"},
		"gzip cut short":     {cut, 400, "cut short"},
		"gzip of too much":   {structured(nodeEvent + strings.Repeat(" ", 4<<20)).gzipped(t), 413, "4 MiB"},
		"data encoded twice": {binary(`"{\"kind\":\"Node\",\"name\":\"n1\"}"`), 422, "JSON string"},
		"the same, structured": {
			structured(strings.Replace(nodeEvent, `"name":"n1"`, `"data":"{\"kind\":\"Node\",\"name\":\"n1\"}"`, 1)), 422, "JSON string",
		},
	} {
		t.Run(name, func(t *testing.T) {
			answer := c.to(handling(func(receiver.Delivery) ([]engine.Result, error) { return nil, nil }))
			require.Equal(t, c.status, answer.Code, answer.Body.String())
			require.Contains(t, answer.Body.String(), c.says)
		})
	}
}

func TestTheReplysHeadersAreEncoded(t *testing.T) {
	answer := binary("").with("Ce-Name", "%C3%A9%22%25").to(handling(func(receiver.Delivery) ([]engine.Result, error) {
		return []engine.Result{{Function: "toy", Changes: []kube.Change{{Verb: kube.Delete}}}}, nil
	}))
	require.Equal(t, "add Node %C3%A9%22%25", answer.Header().Get("Ce-Subject"))
	answer = structured(strings.Replace(nodeEvent, "n1", "é", 1)).to(handling(func(receiver.Delivery) ([]engine.Result, error) {
		return []engine.Result{{Function: "toy", Changes: []kube.Change{{Verb: kube.Delete}}}}, nil
	}))
	require.Equal(t, "add Node %C3%A9", answer.Header().Get("Ce-Subject"))
}
