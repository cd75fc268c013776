package receiver_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const nodeEvent = `{"specversion":"1.0","id":"e1","source":"t","type":"dev.knative.apiserver.ref.add","kind":"Node","name":"n1"}`

type request struct {
	method, target, body string
	headers              map[string]string
}

func structured(body string) request {
	return request{method: http.MethodPost, target: "/", body: body, headers: map[string]string{"Content-Type": "application/cloudevents+json"}}
}

func (r request) at(method, target string) request {
	r.method, r.target = method, target
	return r
}

func (r request) to(handler http.Handler) *httptest.ResponseRecorder {
	built := httptest.NewRequestWithContext(context.Background(), r.method, r.target, strings.NewReader(r.body))
	for name, value := range r.headers {
		built.Header.Set(name, value)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, built)
	return recorder
}

func handling(handle func(receiver.Delivery) ([]engine.Result, error)) http.Handler {
	return receiver.New(receiver.Options{
		Log:    slog.New(slog.DiscardHandler),
		Handle: func(_ context.Context, d receiver.Delivery) ([]engine.Result, error) { return handle(d) },
	})
}

func TestRequestsThatWillNeverWork(t *testing.T) {
	handler := handling(func(receiver.Delivery) ([]engine.Result, error) { return nil, errors.New("reached the function") })
	for name, c := range map[string]struct {
		request
		status int
	}{
		"plain JSON":       {request{http.MethodPost, "/", "{}", map[string]string{"Content-Type": "application/json"}}, 415},
		"a batch":          {request{http.MethodPost, "/", "[]", map[string]string{"Content-Type": "application/cloudevents-batch+json"}}, 415},
		"cut short":        {structured(nodeEvent[:40]), 400},
		"no id":            {structured(strings.Replace(nodeEvent, `"id":"e1",`, "", 1)), 400},
		"no name":          {structured(strings.Replace(nodeEvent, `,"name":"n1"`, "", 1)), 422},
		"over 4 MiB":       {structured(nodeEvent + strings.Repeat(" ", 4<<20)), 413},
		"another path":     {structured(nodeEvent).at(http.MethodPost, "/events"), 400},
		"another method":   {structured(nodeEvent).at(http.MethodGet, "/"), 405},
		"misspelt dry run": {structured(nodeEvent).at(http.MethodPost, "/?dry-run=true"), 400},
		"unclear dry run":  {structured(nodeEvent).at(http.MethodPost, "/?dryRun=All"), 400},
	} {
		answer := c.to(handler)
		require.Equal(t, c.status, answer.Code, "%s: %s", name, answer.Body)
		require.Contains(t, answer.Header().Get("Content-Type"), "text/plain", name)
	}
}

func TestOutcomes(t *testing.T) {
	change := kube.Change{
		Verb: kube.Patch, Object: kube.Pods.Ref("shop", "web"), Reason: "why",
		Fields: []kube.Field{kube.TextField("metadata.labels.a", "b", "c")},
	}
	for name, c := range map[string]struct {
		handle func() ([]engine.Result, error)
		status int
		body   string
	}{
		"nothing": {func() ([]engine.Result, error) { return []engine.Result{{Notes: []string{"waiting"}}}, nil }, 204, ""},
		"a change": {
			func() ([]engine.Result, error) {
				return []engine.Result{{Function: "toy", Changes: []kube.Change{change}}}, nil
			}, 200,
			`{"version":1,"changes":[{"function":"toy","verb":"patch","object":{"apiVersion":"v1","kind":"Pod","namespace":"shop","name":"web"},` +
				`"fields":[{"path":"metadata.labels.a","from":"b","to":"c"}],"reason":"why"}]}`,
		},
		"retryable": {func() ([]engine.Result, error) { return nil, errors.New("later\x1b[2J") }, 503, "later\\x1b[2J\n"},
		"permanent": {func() ([]engine.Result, error) { return nil, function.Permanent(errors.New("never")) }, 422, "never\n"},
		"long": {func() ([]engine.Result, error) { return nil, errors.New(strings.Repeat("é", 900)) },
			503, strings.Repeat("é", 248) + "...\n"},
		"panic": {func() ([]engine.Result, error) { panic("oops") }, 503, "panic at receiver_test.go:N: oops\n"},
	} {
		answer := structured(nodeEvent).to(handling(func(receiver.Delivery) ([]engine.Result, error) { return c.handle() }))
		require.Equal(t, c.status, answer.Code, name)
		require.Equal(t, c.body, regexp.MustCompile(`\.go:\d+`).ReplaceAllString(answer.Body.String(), ".go:N"), name)
		require.Equal(t, c.status == 200, answer.Header().Get("Ce-Type") == "dev.lull.reconciled", name)
	}
}

func TestDryRunCannotBeTakenBack(t *testing.T) {
	for target, wanted := range map[string]bool{
		"/": false, "/?dryRun=false": false, "/?dryRun=true": true, "/?dryrun=True": true, "/?dryRun=true&dryRun=false": true,
	} {
		var got []bool
		structured("\uFEFF"+nodeEvent+"\r\n").at(http.MethodPost, target).to(handling(func(d receiver.Delivery) ([]engine.Result, error) {
			got = append(got, d.DryRun)
			return nil, nil
		}))
		require.Equal(t, []bool{wanted}, got, target)
	}
}

func TestAnEventCanAskForADryRun(t *testing.T) {
	for _, c := range []struct {
		target, value string
		wanted        bool
	}{
		{"/", `"true"`, true}, {"/", `true`, true}, {"/", `"yes"`, true}, {"/", `"False"`, false},
		{"/?dryRun=false", `"true"`, true}, {"/?dryRun=true", `"false"`, true},
	} {
		var got []bool
		asking := strings.Replace(nodeEvent, "{", `{"lulldryrun":`+c.value+",", 1)
		structured(asking).at(http.MethodPost, c.target).to(handling(func(d receiver.Delivery) ([]engine.Result, error) {
			got = append(got, d.DryRun)
			return nil, nil
		}))
		require.Equal(t, []bool{c.wanted}, got, c)
	}
}

func TestOverloadIsShedAndProbesAreAnswered(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	handler := handling(func(receiver.Delivery) ([]engine.Result, error) {
		entered <- struct{}{}
		<-release
		return nil, nil
	})
	var held sync.WaitGroup
	for range 64 {
		held.Go(func() { structured(nodeEvent).to(handler) })
		<-entered
	}
	require.Equal(t, http.StatusTooManyRequests, structured(nodeEvent).to(handler).Code)
	require.Equal(t, http.StatusOK, request{}.at(http.MethodGet, "/health/readiness").to(handler).Code)
	close(release)
	held.Wait()
}

func TestOneLogLinePerInvocation(t *testing.T) {
	var log bytes.Buffer
	structured(nodeEvent).to(receiver.New(receiver.Options{
		Log: slog.New(slog.NewJSONHandler(&log, nil)),
		Handle: func(context.Context, receiver.Delivery) ([]engine.Result, error) {
			return []engine.Result{{Function: "toy", Keys: []string{"n1"}}}, errors.New("dial https://me:hunter2@db")
		},
	}))
	var line struct {
		Event, Function, Key, Error string
		Status                      int
	}
	require.NoError(t, json.Unmarshal(log.Bytes(), &line))
	require.Equal(t, []any{"e1", "toy", "n1", "dial https://me:***@db", 503}, []any{line.Event, line.Function, line.Key, line.Error, line.Status})
}

// Each recording must read as what its headers say, and our own sources must
// write the same attributes.
func TestRecordedEvents(t *testing.T) {
	files := rig.Upstream("events/*.json")
	if len(rig.Upstream("*")) == 0 {
		t.Skip("no recordings of Knative's sources lie beside the repository")
	}
	require.NotEmpty(t, files)
	for _, file := range files {
		var recorded struct {
			Headers map[string]string
			Body    string
		}
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &recorded))
		var hint sources.Hint
		answer := request{http.MethodPost, "/", recorded.Body, recorded.Headers}.to(handling(func(d receiver.Delivery) ([]engine.Result, error) {
			hint = d.Hint
			return nil, nil
		}))
		name, header := filepath.Base(file), recorded.Headers
		require.Equal(t, http.StatusNoContent, answer.Code, "%s: %s", name, answer.Body)
		named := kube.Ref{APIVersion: header["Ce-Apiversion"], Kind: header["Ce-Kind"], Namespace: header["Ce-Namespace"], Name: header["Ce-Name"]}
		require.Equal(t, named, hint.Object, name)
		ours := hint.Event("t")
		require.Equal(t, []string{header["Ce-Id"], header["Ce-Type"], header["Ce-Subject"]}, []string{ours.ID(), ours.Type(), ours.Subject()}, name)
		if !hint.Sweep {
			require.JSONEq(t, recorded.Body, string(ours.Data()), name)
		}
	}
}
