package preview

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/redact"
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

func TestErrorsOfAnOperatorThatReportsNoReconcile(t *testing.T) {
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

// typed is a report on a request of the operator's own type, which is logged with no name.
func typed(id, message string) string {
	return fmt.Sprintf(`lull-report {"level":5,"msg":%q,"controller":"site","reconcileID":%q,"error":"no way"}`, message, id)
}

func TestOneRequestDoesNotHideAnotherWithItsKey(t *testing.T) {
	reconciling, _ := logOf(typed("1", "Reconciling"), typed("2", "Reconciling"), typed("2", "Reconcile successful")).progress()
	require.NotEmpty(t, reconciling)

	l := logOf(
		typed("1", "Reconciling"), typed("1", "Reconcile done, requeueing after 1m0s"),
		typed("2", "Reconciling"), typed("2", "Reconciler error"),
		typed("3", "Reconciling"), typed("3", "Reconcile done, requeueing after 1h0m0s"),
		typed("4", "Reconciling"), typed("4", "Reconcile successful"),
	)
	failures, _ := l.errors()
	require.Len(t, failures, 1)
	require.Equal(t, time.Minute, l.timers()["site:"].after)
}

func TestAFailureAfterManyOtherErrorsCounts(t *testing.T) {
	var lines []string
	for i := range maxErrors {
		lines = append(lines, "ERROR no metrics for "+strings.Repeat("x", i))
	}
	for _, last := range []string{typed("1", "Reconciler error"), "ERROR could not sync"} {
		failures, _ := logOf(append(lines, last)...).errors()
		require.Len(t, failures, 1, last)
	}
}

func TestALongLogIsNotCutWithinASecret(t *testing.T) {
	const password, kept = "correct-horse-7-battery-staple", "battery-staple\n"
	secrets := &redact.Secrets{}
	secrets.LearnObject(map[string]any{"stringData": map[string]any{"password": password}})
	// The last line brings the cut, which would leave the end of the password.
	blank := func(size int) string { return strings.Repeat(" ", size-1) + "\n" }
	quarter := blank(maxLogBytes / 4)
	l := newOperatorLog()
	_, _ = io.WriteString(l, strings.Repeat(quarter, 4)+password+"\n"+strings.Repeat(quarter, 3)+blank(len(quarter)-len(kept)))

	var shown strings.Builder
	l.writeTo(&shown, secrets)
	require.LessOrEqual(t, shown.Len(), maxLogBytes)
	require.Empty(t, strings.TrimSpace(shown.String()))
}
