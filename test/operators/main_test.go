package operators

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

const (
	// isolatedVariable marks the copy of the test binary that has a network of its own.
	isolatedVariable = "OPERATORS_TEST_ISOLATED"
	// podNetwork begins the addresses there that an EndpointSlice may have. hostsFile is its DNS.
	podNetwork = "172.16."
	hostsFile  = "/etc/hosts"
)

// TestMain runs the tests in a network namespace with only loopback, so that other
// people's programs reach nothing but the clusters that the tests start.
func TestMain(m *testing.M) {
	sandbox.Init()
	if os.Getenv(isolatedVariable) != "" {
		exitOn(furnishNetwork())
	} else if sandbox.Check(false) == nil {
		exitOn(download())
		os.Exit(runIsolated())
	}
	ctrl.SetLogger(logr.Discard())
	// The tests mostly wait.
	exitOn(flag.Set("test.parallel", "12"))
	m.Run()
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func requireIsolation(t *testing.T) {
	if os.Getenv(isolatedVariable) != "" {
		return
	}
	err := sandbox.Check(false)
	if os.Getenv("CI") != "true" {
		t.Skipf("this system cannot isolate a program: %v", err)
	}
	require.FailNow(t, "CI skips no test", "this system cannot isolate a program: %v", err)
}

// oldestModules builds the sample with the oldest controller-runtime that the docs name.
const oldestModules = "-modfile=test/operators/testdata/oldest.mod"

// download gets all that the tests will build, while there is a network.
func download() error {
	ctx := context.Background()
	for _, args := range [][]string{
		{"list", "-deps", "tool", "./quirks"},
		{"list", "-C", rig.Root(), "-deps", "./cmd/lull", sampleMain},
		{"list", "-C", rig.Root(), oldestModules, "-deps", sampleMain},
	} {
		if _, err := goCommand(ctx, args...); err != nil {
			return err
		}
	}
	_, err := controlplane.Binaries(ctx, os.Stderr)
	return err
}

func goCommand(ctx context.Context, args ...string) (output string, _ error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, "go", args...)
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func runGo(t *testing.T, args ...string) (output string) {
	output, err := goCommand(t.Context(), args...)
	require.NoError(t, err)
	return output
}

func buildQuirks(t *testing.T) (path string) {
	return lulltest.Build(t, "quirks", "test/operators", "./quirks")
}

func moduleDir(t *testing.T, module string) string {
	return runGo(t, "list", "-m", "-f", "{{.Dir}}", module)
}
