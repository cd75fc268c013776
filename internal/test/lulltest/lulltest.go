// Package lulltest runs the built lull binary, as a user would.
package lulltest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/test/rig"
)

// Environment is what a command needs to find the control plane's programs,
// and nothing that could lead it to a real cluster or cloud account.
func Environment(more ...string) []string {
	environment := []string{
		"KUBECONFIG=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "KUBEBUILDER_ASSETS"} {
		if value, set := os.LookupEnv(name); set {
			environment = append(environment, name+"="+value)
		}
	}
	return append(environment, more...)
}

// CLI runs commands with some variables set, such as KUBECONFIG.
type CLI struct {
	T     testing.TB
	Env   []string
	Stdin string
	// Dir, if set, is the working folder.
	Dir string
	// Program, if set, is run in place of [Binary].
	Program string
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string

	t testing.TB
}

func (c CLI) command(args []string) *exec.Cmd {
	if c.Program == "" {
		c.Program = Binary(c.T)
	}
	command := exec.Command(c.Program, args...) //nolint:noctx // Start stops it in order, which a context would not.
	command.Dir, command.Env, command.Stdin = c.Dir, Environment(c.Env...), strings.NewReader(c.Stdin)
	return command
}

// Run runs lull to its end.
func (c CLI) Run(args ...string) Result {
	c.T.Helper()
	var stdout, stderr bytes.Buffer
	command := c.command(args)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(c.T, exited, err)
	}
	return Result{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), t: c.T}
}

// Exits requires an exit code, and that the output mentions each text.
func (r Result) Exits(code int, mentions ...string) Result {
	r.t.Helper()
	require.Equal(r.t, code, r.Code, r.Stdout+r.Stderr)
	for _, text := range mentions {
		require.Contains(r.t, r.Stdout+r.Stderr, text)
	}
	return r
}

// Daemon is a command that runs until it is stopped, or until the test ends.
type Daemon struct {
	*child.Process

	t       testing.TB
	command *exec.Cmd
	mu      sync.Mutex
	output  bytes.Buffer
}

// Start starts lull.
func (c CLI) Start(args ...string) *Daemon {
	c.T.Helper()
	d := &Daemon{t: c.T, command: c.command(args)}
	d.command.Stdout, d.command.Stderr = d, d
	var err error
	d.Process, err = child.Start(d.command)
	require.NoError(c.T, err)
	c.T.Cleanup(func() {
		d.End()
		if c.T.Failed() {
			c.T.Logf("lull %s:\n%s", strings.Join(args, " "), d.Output())
		}
	})
	return d
}

// Serve starts `lull serve` on a free port, and returns its URL.
func (c CLI) Serve(args ...string) (*Daemon, string) {
	c.T.Helper()
	c.Env = append([]string{"LISTEN_ADDRESS=127.0.0.1:0"}, c.Env...)
	d := c.Start(append([]string{"serve"}, args...)...)
	return d, "http://" + d.Await(`"listening","address":"([^"]+)"`)
}

func (d *Daemon) Write(data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.output.Write(data)
}

// Output is stdout and stderr so far.
func (d *Daemon) Output() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.output.String()
}

// Await waits for output that matches a pattern, and returns its last group.
func (d *Daemon) Await(pattern string) string {
	d.t.Helper()
	expression := regexp.MustCompile(pattern)
	var match []string
	rig.Eventually(d.t, "lull prints "+pattern, func() bool {
		select {
		case <-d.Exited:
			require.Regexp(d.t, expression, d.Output(), "lull has exited")
		default:
		}
		match = expression.FindStringSubmatch(d.Output())
		return match != nil
	})
	return match[len(match)-1]
}

// End sends SIGTERM, and returns the exit code.
func (d *Daemon) End() int {
	d.Stop(time.Minute)
	return d.command.ProcessState.ExitCode()
}
