package sender_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func TestCurlKeepsTextAsText(t *testing.T) {
	const hostile = "x'; exit 9; '$(exit 9)`exit 9`\n\x1b[2J\u009b\u202e😀"
	to, err := sender.New("http://127.0.0.1:1/it's")
	require.NoError(t, err)
	command, err := to.Curl(sources.Hint{Action: function.Add, Object: kube.Nodes.Ref("", hostile)}.Event("test"), "")
	require.NoError(t, err)
	require.False(t, strings.ContainsFunc(command, func(r rune) bool { return r < ' ' || r > '~' }), command)

	printed, err := exec.CommandContext(t.Context(), "sh", "-c", `curl() { printf '%s\n' "$@"; }; `+command).Output()
	require.NoError(t, err)
	words := strings.Split(strings.TrimSpace(string(printed)), "\n")
	require.Contains(t, words, "http://127.0.0.1:1/it's")
	var sent struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(words[len(words)-1]), &sent))
	require.Equal(t, hostile, sent.Name)
}

func TestAnswersAreReadAsABrokerReadsThem(t *testing.T) {
	for status, retryable := range map[int]bool{200: true, 302: false, 400: false, 404: true, 422: false, 429: true, 503: true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "not a CloudEvent", status)
		}))
		to, err := sender.New(server.URL)
		require.NoError(t, err)
		_, err = to.Send(t.Context(), sources.Hint{Sweep: true}.Event("test"))
		failure, failed := errors.AsType[*sender.Failure](err)
		require.True(t, failed, status)
		require.Equal(t, retryable, failure.Retryable(), status)
		server.Close()
	}
}

func TestAStructuredReplyIsAnEvent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/cloudevents+json")
		_, _ = w.Write([]byte(`{"specversion":"1.0","id":"1","source":"s","type":"dev.lull.reconciled","data":{"changes":[{"verb":"delete"}]}}`))
	}))
	defer server.Close()
	to, err := sender.New(server.URL)
	require.NoError(t, err)
	reply, err := to.Send(t.Context(), sources.Hint{Sweep: true}.Event("test"))
	require.NoError(t, err)
	require.Len(t, reply.Changes, 1)
}
