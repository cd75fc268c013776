package chaos_test

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

func rounds() int { return map[bool]int{false: 1, true: 4}[rig.Soak()] }

func kill(t *testing.T, daemon *lulltest.Daemon) {
	require.NoError(t, daemon.Kill())
	<-daemon.Exited
}

// awaitWork returns when a function has just reported a write.
func awaitWork(t *testing.T, daemon *lulltest.Daemon) {
	before := len(daemon.Output())
	rig.Eventually(t, "the function writes", func() bool { return strings.Contains(daemon.Output()[before:], "Pod shop/") })
}

// No scheduled sweep comes in time for these tests. A source pings after it has
// listed, though, and that sweep makes up for what it missed while it was away.
func (f fleet) survivesUp(t *testing.T) {
	start := func() *lulltest.Daemon {
		up := lulltest.CLI{T: t}.Start("up", "podstatus", "--mode", "apply", "--kubeconfig", f.Kubeconfig, "--listen", "127.0.0.1:0", "--idle", "1h")
		up.Await("Ready")
		return up
	}
	up := start()
	for range rounds() {
		stop := f.churn(t)
		for range 2 {
			awaitWork(t, up)
			wakes := regexp.MustCompile(`podstatus +woke .*\(pid (\d+)\)`).FindAllStringSubmatch(up.Output(), -1)
			pid, err := strconv.Atoi(wakes[len(wakes)-1][1])
			require.NoError(t, err)
			process, err := os.FindProcess(pid)
			require.NoError(t, err)
			require.NoError(t, process.Kill())
			up.Await(`(?s)died \(pid ` + strconv.Itoa(pid) + `\).*podstatus +woke`)
		}
		stop()
		f.awaitCorrect(t)

		stop = f.churn(t)
		awaitWork(t, up)
		require.NoError(t, f.RestartAPIServer(t.Context()))
		stop()
		// Before the source has reconnected, as a rule.
		f.flip(t)
		f.awaitCorrect(t)

		// The source and the Broker are in this process, and its queues die with it.
		stop = f.churn(t)
		awaitWork(t, up)
		kill(t, up)
		stop()
		f.flip(t)
		up = start()
		f.awaitCorrect(t)
	}
	require.Zero(t, up.End())
}

func (f fleet) survivesKills(t *testing.T) {
	address, err := child.FreeAddress()
	require.NoError(t, err)
	startFunction := func() *lulltest.Daemon {
		serve, _ := f.as(t, podstatus.Function, "LISTEN_ADDRESS="+address).Serve("podstatus")
		return serve
	}
	// It returns once the source's first ping is answered, so that none is still to be retried.
	startSource := func(serve *lulltest.Daemon) *lulltest.Daemon {
		before := sweepsOf(serve)
		source := f.startSource(t, "podstatus", "http://"+address)
		rig.Eventually(t, "the source's first ping is answered", func() bool { return sweepsOf(serve) > before })
		return source
	}
	serve := startFunction()
	source := startSource(serve)
	for range rounds() {
		stop := f.churn(t)
		awaitWork(t, serve)
		kill(t, serve)
		stop()
		f.flip(t)
		serve = startFunction()
		f.awaitCorrect(t)
		require.Zero(t, sweepsOf(serve), "when only the function dies, events and their retries must be enough")

		stop = f.churn(t)
		awaitWork(t, serve)
		kill(t, source)
		stop()
		f.flip(t)
		source = startSource(serve)
		f.awaitCorrect(t)
	}
}

// sweepsOf counts those that a function has logged as done.
func sweepsOf(serve *lulltest.Daemon) int {
	return strings.Count(serve.Output(), `"key":"*","status":20`)
}
