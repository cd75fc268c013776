package sandbox_test

import (
	"bufio"
	"io"
	"net/netip"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/host/sandbox"
)

func TestALauncherIsGivenTheCommandAndHearsSIGTERM(t *testing.T) {
	sh, err := exec.LookPath("sh")
	require.NoError(t, err)
	reader, writer := io.Pipe()
	lines := bufio.NewScanner(reader)
	program := sandbox.Program{
		Launcher: []string{sh, "-c", `trap 'exit 0' TERM; echo "$0 $1"; sleep 600 & wait`},
		Command:  []string{binary(t), "argument"},
	}
	p := start(t, sandbox.Options{Output: writer}, program)
	require.True(t, lines.Scan())
	require.Equal(t, binary(t)+" argument", lines.Text())
	p.Terminate(time.Minute)
	require.NoError(t, p.Err(), "it was not killed")
}

func TestDialReachesThePortInsideOnly(t *testing.T) {
	outside := netip.MustParseAddrPort(listen(t, "tcp", "127.0.0.1:0"))
	address, err := child.FreeAddress()
	require.NoError(t, err)
	p := start(t, sandbox.Options{}, acting(t, "listen-tcp "+address, "wait"))
	require.Eventually(t, func() bool {
		conn, err := p.Dial(netip.MustParseAddrPort(address).Port())
		return err == nil && conn.Close() == nil
	}, time.Minute, time.Millisecond)
	_, err = p.Dial(outside.Port())
	require.Error(t, err)
	p.Stop()
	_, err = p.Dial(outside.Port())
	require.Error(t, err)
}
