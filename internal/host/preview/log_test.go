package preview

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func logOf(lines ...string) *operatorLog {
	l := newOperatorLog()
	// In pieces that end anywhere, as from a pipe.
	for _, piece := range strings.SplitAfter(strings.Join(lines, "\n")+"\n", " ") {
		_, _ = io.WriteString(l, piece)
	}
	return l
}

func TestReconcilesAreFollowedInEachFormat(t *testing.T) {
	for name, format := range map[string]string{
		"zap's console": `2026-01-02T03:04:05Z	LEVEL(-5)	MESSAGE	{"controller": "site", "Site": {"name":"blog","namespace":"shop"}, ` +
			`"namespace": "shop", "name": "blog", "reconcileID": "1", "error": "no \"way\""}`,
		"JSON":    `{"level":"Level(-5)","msg":"MESSAGE","controller":"site","namespace":"shop","name":"blog","reconcileID":"1","error":"no \"way\""}`,
		"adapt's": `lull-report {"level":5,"msg":"MESSAGE","controller":"site","namespace":"shop","name":"blog","reconcileID":"1","error":"no \"way\""}`,
	} {
		t.Run(name, func(t *testing.T) {
			says := func(messages ...string) *operatorLog {
				for i, message := range messages {
					messages[i] = strings.Replace(format, "MESSAGE", message, 1)
				}
				return logOf(messages...)
			}
			reconciling, _ := says("Reconciling").progress()
			require.Equal(t, "site:shop/blog", reconciling)

			requeued := says("Reconciling", "Reconciler error", "Reconciling", "Reconcile done, requeueing after 1m30s", "Reconciling the Service")
			reconciling, _ = requeued.progress()
			require.Empty(t, reconciling, "the operator's own messages are no reports")
			require.WithinDuration(t, time.Now().Add(90*time.Second), requeued.timers()["site:shop/blog"].at, time.Minute)
			failures, _ := requeued.errors()
			require.Empty(t, failures)

			failures, _ = says("Reconciling", "Reconciler error").errors()
			require.Equal(t, []string{`the rest of site:shop/blog, whose reconcile failed: no "way"`}, failures)
		})
	}
}

func TestAnOperatorsOwnWordsBeginNoReconcile(t *testing.T) {
	reconciling, _ := logOf(`{"level":"info","msg":"Reconciling","controller":"site","name":"blog","reconcileID":"1"}`).progress()
	require.Empty(t, reconciling)
}

func TestErrorsOfAProgramThatReportsNoReconcile(t *testing.T) {
	const conflict = `E0102 03:04:05.1 1 main.go:1] "Error syncing" err="Operation cannot be fulfilled on sites \"blog\""`
	const watching = `{"level":"info","msg":"Starting EventSource","controller":"site"}`
	for name, c := range map[string]struct {
		lines                []string
		failures, complaints int
	}{
		"a failed sync":       {[]string{`E0102 03:04:05.1 1 main.go:1] "Error syncing; requeuing" err="no way"`}, 1, 0},
		"a failed handler":    {[]string{`[2026-01-02 03:04:05,000] kopf.objects [ERROR   ] [shop/blog] Handler 'make' failed`}, 1, 0},
		"a failed reconcile":  {[]string{`level=ERROR msg="Reconciler error" controller=site name=blog reconcileID=1 err="no way"`}, 1, 0},
		"a conflict":          {[]string{conflict}, 0, 1},
		"conflicts that last": {strings.Split(strings.Repeat(conflict+"\n", persistent), "\n"), 1, 0},
		"no leader yet":       {[]string{`E0102 03:04:05.1 1 leaderelection.go:1] error retrieving resource lock`}, 0, 0},
		"another error":       {[]string{`{"level":"error","msg":"no metrics server"}`}, 0, 1},
		"a missing CRD":       {[]string{watching, `{"level":"error","msg":"if kind is a CRD, it should be installed before calling Start"}`}, 1, 1},
		"a later watch":       {[]string{watching, `{"level":"info","msg":"Starting workers","controller":"site"}`, watching}, 0, 0},
		"no error":            {[]string{`level=INFO msg="0 errors in the last sync"`}, 0, 0},
	} {
		failures, complaints := logOf(c.lines...).errors()
		require.Len(t, failures, c.failures, name)
		require.Len(t, complaints, c.complaints, name)
	}
}
