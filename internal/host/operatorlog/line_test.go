package operatorlog_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/host/operatorlog"
)

func read(t *testing.T, text string) operatorlog.Line {
	t.Helper()
	var lines []operatorlog.Line
	writer := &operatorlog.Writer{Visit: func(line operatorlog.Line) { lines = append(lines, line) }}
	// In pieces that end anywhere, as from a pipe.
	for piece := range strings.SplitAfterSeq(text+"\n", " ") {
		_, _ = io.WriteString(writer, piece)
	}
	require.Len(t, lines, 1)
	require.Equal(t, text+"\n", lines[0].Text)
	return lines[0]
}

func TestATimerIsReadInEachFormat(t *testing.T) {
	const message, fields = "Reconcile done, requeueing after 1m30.5s", `"controller":"site","namespace":"shop","name":"blog","reconcileID":"1"}`
	for _, text := range []string{
		"2026-01-02T03:04:05Z\tLEVEL(-5)\t" + message + "\t{" + fields,
		"2026-01-02T03:04:05Z\t\x1b[31mLEVEL(-5)\x1b[0m\t" + message + "\t{" + fields,
		`{"level":"Level(-5)","msg":"` + message + `",` + fields,
		`lull-report {"level":5,"msg":"` + message + `",` + fields,
	} {
		line := read(t, text)
		require.Equal(t, operatorlog.Requeues, line.Step, text)
		require.Equal(t, "site:shop/blog", line.Key())
		require.Equal(t, 90500*time.Millisecond, line.After)
	}
}

func TestAnOperatorsOwnWordsReportNothing(t *testing.T) {
	for _, text := range []string{
		`{"level":"info","msg":"Reconciling","controller":"site","reconcileID":"1"}`,
		`{"level":"info","msg":"Reporting","controller":"site","reconcileID":"1"}`,
		`I0102 03:04:05.1 1 controller.go:1] "Starting workers" count=2`,
	} {
		require.Equal(t, operatorlog.None, read(t, text).Step, text)
	}
}

func TestALogKeepsTheLevelThatItHad(t *testing.T) {
	lines := []string{"t\tERROR\tx", "panic: x", "t\tINFO\tx", `{"level":"info"}`, "t\tDEBUG\tx", `{"level":"debug"}`, "t\tLEVEL(-3)\tx", "t\tLEVEL(-5)\tx"}
	for args, kept := range map[string]int{
		"": 5, "--zap-devel": 6, "--zap-devel=false": 4, "--zap-log-level=error": 2, "-zap-log-level info": 4,
		"--zap-log-level=debug --zap-devel=false": 6, "--zap-log-level=3": 7, "--zap-log-level=9": 8,
	} {
		for i, text := range lines {
			require.Equal(t, i < kept, operatorlog.WouldLog(strings.Fields(args), read(t, text)), "%q with %q", text, args)
		}
	}
}

func TestTheFlagIsFoundWhereverItsHelpLies(t *testing.T) {
	file := filepath.Join(t.TempDir(), "manager")
	for _, before := range []int{0, 256<<10 - 10, 1 << 20} {
		for help, found := range map[string]bool{"Zap Level to configure the verbosity of logging": true, "Zap Level": false} {
			require.NoError(t, os.WriteFile(file, []byte(strings.Repeat("x", before)+help), 0o600))
			require.Equal(t, found, operatorlog.HasReportFlag(file))
		}
	}
}

func TestTheRestOfAnEntryHasItsLevel(t *testing.T) {
	for text, want := range map[string]string{
		"t\tLEVEL(-4)\tthe Secret:\npassword: x\n\t{\"a\": 1}\nprinted\n":            "printed\n",
		"t\tLEVEL(-4)\tthe Secret:\npassword: x\nt\tINFO\tready:\nall\n":             "t\tINFO\tready:\nall\n",
		"t\tLEVEL(-4)\tx\nE0102 03:04:05.1 1 a.go:1] x\n":                            "E0102 03:04:05.1 1 a.go:1] x\n",
		"t\tLEVEL(-4)\tx\npanic: x\n\ngoroutine 1\n":                                 "panic: x\n\ngoroutine 1\n",
		`{"level":"Level(-4)","x":"` + strings.Repeat("x", 2<<20) + "\"}\nprinted\n": "printed\n",
	} {
		var kept strings.Builder
		writer := &operatorlog.Writer{Visit: func(line operatorlog.Line) {
			if operatorlog.WouldLog(nil, line) {
				kept.WriteString(line.Text[:min(len(line.Text), 100)])
			}
		}}
		for piece := range slices.Chunk([]byte(text), 32<<10) {
			_, _ = writer.Write(piece)
		}
		_, _ = io.WriteString(writer, "later\n")
		require.Equal(t, want+"later\n", kept.String())
	}
}
