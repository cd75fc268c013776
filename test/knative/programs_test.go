//go:build knative

package knative_test

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/shared/kube"
)

// outcome is how a program ended.
type outcome struct {
	command        string
	stdout, stderr string
	code           int
}

func (o outcome) String() string { return o.stdout + o.stderr }

func (c cluster) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(c.ctx, program, args...)
	command.Env = append(os.Environ(), "KUBECONFIG="+c.kubeconfig)
	return command
}

func (c cluster) execute(stdin, program string, args ...string) outcome {
	c.t.Helper()
	return c.complete(c.command(program, args...), stdin)
}

func (c cluster) complete(command *exec.Cmd, stdin string) outcome {
	c.t.Helper()
	var stdout, stderr strings.Builder
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(c.t, err)
	}
	return outcome{command.String(), stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// must gives the standard output of a program that succeeded.
func (c cluster) must(o outcome) string {
	c.t.Helper()
	require.Zero(c.t, o.code, "%s\n%s", o.command, o)
	return o.stdout
}

// kubectl must succeed. No argument may hold a space.
func (c cluster) kubectl(args string) string {
	c.t.Helper()
	return c.must(c.execute("", "kubectl", strings.Fields(args)...))
}

// release is a lull command and its image.
type release struct{ program, image string }

func current() release  { return release{*currentLull, *currentImage} }
func previous() release { return release{*previousLull, *previousImage} }

// lull runs the command under test. No argument may hold a space.
func (c cluster) lull(args string) outcome {
	c.t.Helper()
	return c.lullOf(current(), "", args)
}

func (c cluster) lullOf(r release, stdin, args string) outcome {
	c.t.Helper()
	command := c.command(r.program, strings.Fields(args)...)
	// Some commands run vpcnode in their own process. Its endpoint is in its settings.
	for name, value := range ec2sim.Environment() {
		command.Env = append(command.Env, name+"="+value)
	}
	return c.complete(command, stdin)
}

var services = kube.Kind{Version: "v1", Name: "Service", Plural: "services", Namespaced: true}

// forwardGateway gives a local URL for the gateway that leads to the function.
// Whichever ingress the cluster has, the function's own name is an alias of it.
func (c cluster) forwardGateway(function string) (url string) {
	c.t.Helper()
	alias := get[corev1.Service](c, services, lullNamespace, function)
	require.NotNil(c.t, alias)
	gateway := strings.Split(alias.Spec.ExternalName, ".")
	require.Greater(c.t, len(gateway), 2, "the Service %s names no gateway", function)

	forward := c.command("kubectl", "port-forward", "-n", gateway[1], "service/"+gateway[0], ":80")
	forward.Stderr = c.t.Output()
	stdout, err := forward.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, forward.Start())
	c.t.Cleanup(func() {
		_ = forward.Process.Kill()
		_ = forward.Wait()
	})
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(lines.Text())
	require.NotEmpty(c.t, address, "kubectl port-forward said: %s", lines.Text())
	// It prints a line for each connection.
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	return "http://" + address
}

// ping asks the function for a sweep, once, and gives the HTTP status.
func (c cluster) ping(gateway, function string) (status string) {
	c.t.Helper()
	args := []string{"--silent", "--noproxy", "*", "--output", os.DevNull, "--write-out", "%{http_code}", "--request", "POST", gateway}
	for _, header := range []string{
		fmt.Sprintf("Host: %s.%s.svc", function, lullNamespace),
		"Ce-Specversion: 1.0", "Ce-Type: dev.knative.sources.ping", "Ce-Source: test-knative", "Ce-Id: " + rand.Text(),
	} {
		args = append(args, "--header", header)
	}
	return c.execute("", "curl", args...).stdout
}
