package receiver_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func FuzzRequest(f *testing.F) {
	const (
		binary     = "Ce-Specversion=1.0\nCe-Id=1\nCe-Source=s\nCe-Type=dev.knative.apiserver.resource.add\nContent-Type=application/json"
		structured = "Content-Type=application/cloudevents+json"
		pod        = `{"kind":"Pod","metadata":{"namespace":"a","name":"b"},"spec":{"nodeName":"n"}}`
	)
	f.Add("", binary, []byte(pod))
	f.Add("dryRun=true", binary+"\nCe-Kind=Pod\nCe-Namespace=a\nCe-Name=../b", []byte(`[[[`))
	f.Add("dryrun", "Ce-Specversion=0.3\nCe-Time=x", []byte{})
	f.Add("", binary+"\nCe-=", []byte{})
	f.Add("", structured, []byte(`{"specversion":"1.0","id":"1","source":"s","type":"dev.knative.apiserver.resource.add","data":`+pod+`}`))
	f.Add("", structured, []byte(`{"data_base64":"e30=","specversion":"0.3","id":"\u001b[2J","source":"s","type":"dev.knative.sources.ping","a":1}`))
	f.Add("", binary+"\nCe-Kind=Pod\nCe-Namespace=%61\nCe-Name=\"b%2\"\nContent-Encoding=gzip", []byte("\x1f\x8b"))
	sound := func(query, headers string, body []byte) bool {
		return query == "" && headers == binary && string(body) == pod
	}
	f.Fuzz(func(t *testing.T, query, headers string, body []byte) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(body))
		request.URL.RawQuery = query
		for line := range strings.SplitSeq(headers, "\n") {
			name, value, _ := strings.Cut(line, "=")
			request.Header.Add(name, value)
		}
		var subject function.Subject
		var log bytes.Buffer
		answer := httptest.NewRecorder()
		receiver.New(receiver.Options{
			Log: slog.New(slog.NewJSONHandler(&log, nil)),
			Handle: func(_ context.Context, delivery receiver.Delivery) (_ []engine.Result, err error) {
				if delivery.Hint.Concerns(kube.Pods.Kind) {
					subject, err = engine.SubjectOf(delivery.Hint, function.Watch{Kind: kube.Pods.Kind, KeyFields: []string{"spec.nodeName"}})
				}
				return nil, err
			},
		}).ServeHTTP(answer, request)

		// Not 503, which would have a Broker send it again, and is what a panic gives.
		require.Contains(t, []int{204, 400, 413, 415, 422}, answer.Code, answer.Body.String())
		if sound(query, headers, body) {
			require.Equal(t, function.Subject{Namespace: "a", Name: "b", Fields: map[string]string{"spec.nodeName": "n"}}, subject)
			require.Equal(t, http.StatusNoContent, answer.Code)
		}
		require.Less(t, answer.Body.Len(), 512)
		for _, line := range []string{answer.Body.String(), log.String()} {
			require.False(t, strings.ContainsFunc(strings.TrimSuffix(line, "\n"), unicode.IsControl), "%q", line)
		}
		if answer.Code == http.StatusNoContent {
			require.Regexp(t, `^[a-z0-9.-]* [a-z0-9.:-]*$`, subject.Namespace+subject.Name+" "+subject.Fields["spec.nodeName"])
		}
	})
}
