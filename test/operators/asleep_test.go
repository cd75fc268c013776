package operators

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/sources"
)

// up is `lull up`, with every operator behind its one quiet source.
type up struct{ *lulltest.Daemon }

const installEntry = `
  %[1]s:
    mode: apply
    env: {OPERATOR: %[1]s, ENABLE_WEBHOOKS: "false"}
    operator: {declaration: %[1]s.json, role: %[2]q, binary: %[3]q, watches: %[4]s}`

// startUp takes the steps of docs/operators.md. Its idle window is too short for a
// process to wait for the next event.
func (c *cluster) startUp(t *testing.T) up {
	dir := t.TempDir()
	install := []byte("mode: apply\nfunctions:")
	for _, o := range operators {
		program := o.program(t, "LULL_RUN=describe", "KUBECONFIG="+c.Kubeconfig)
		require.NoError(t, os.WriteFile(filepath.Join(dir, o.name+".json"), []byte(program.Run().Exits(0).Stdout), 0o600))
		install = fmt.Appendf(install, installEntry, o.name, o.path(t, "rbac/role.yaml"), program.Program, o.narrowing)
	}
	path := filepath.Join(dir, "lull.yaml")
	require.NoError(t, os.WriteFile(path, install, 0o600))
	u := up{lulltest.CLI{T: t}.Start("up", "-f", path, "--kubeconfig", c.Kubeconfig, "--listen", "127.0.0.1:0", "--idle", "1ms")}
	u.Await("Ready")
	return u
}

// count is how many of the lines about an operator begin with some words.
func (u up) count(o *operator, words string) (lines int) {
	for line := range strings.Lines(u.Output()) {
		fields := strings.Fields(line)
		if len(fields) > 2 && fields[1] == o.name && strings.HasPrefix(strings.Join(fields[2:], " "), words) {
			lines++
		}
	}
	return lines
}

// awaitSleep waits until no process of an operator is left, and gives how many there have been.
func (u up) awaitSleep(t *testing.T, o *operator) (wakes int) {
	require.NoError(t, retry(t.Context(), func(context.Context) error {
		ended := u.count(o, "asleep")
		wakes = u.count(o, "woke")
		if wakes == 0 || wakes > ended {
			return errors.New(o.name + " does not sleep")
		}
		return nil
	}))
	return wakes
}

// sweep gives the changes that a sweep says it made.
func (u up) sweep(t *testing.T, o *operator) (changes []report.Change) {
	to, err := sender.New(u.Await(`broker +(\S+)`) + o.name)
	require.NoError(t, err)
	reply, err := to.Send(t.Context(), sources.Hint{Sweep: true, Function: o.name}.Event("test"))
	require.NoError(t, err)
	return reply.Changes
}
