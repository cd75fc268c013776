//go:build knative

// Package knative_test drives lull as a user would, on a cluster that has
// Knative Serving and Eventing. It reaches that cluster only through its API
// server. CONTRIBUTING.md says how to run it.
package knative_test

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	contextName   = flag.String("context", "", "the kubeconfig context of the cluster")
	currentLull   = flag.String("lull", "", "the command to test")
	currentImage  = flag.String("image", "", "its image")
	previousLull  = flag.String("previous-lull", "", "the command of the previous release")
	previousImage = flag.String("previous-image", "", "its image")
	ec2Image      = flag.String("ec2-image", "", "the image of ./ec2")
)

// A cluster holds one install of each function, so the cases take turns. Each
// installs what it needs, and removes it.
func TestKnative(t *testing.T) {
	for _, name := range []string{"context", "lull", "image", "previous-lull", "previous-image", "ec2-image"} {
		require.NotEmpty(t, flag.Lookup(name).Value.String(), "-%s is required: see make test-knative in CONTRIBUTING.md", name)
	}
	// An interrupt fails what is waiting, so that the clean-up still runs.
	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	c := connect(interrupted, t)
	c.refuseIfInUse()
	t.Cleanup(func() { fmt.Printf("\nMeasured:\n%s\n", c.figures) })
	c.prepare()

	c.run("getting-started", gettingStarted)
	c.run("install", firstInstall)
	c.run("shadow", shadow)
	c.run("cut-over", cutOver)
	c.run("quiet-source", repairsWithQuietSource)
	c.run("stock-sources", repairsWithStockSources)
	c.run("owed", owedWork)
	c.run("replay", replayWithCurl)
	c.run("two-copies", twoCopies)
	c.run("upgrade", upgrade)
	c.run("uninstall", uninstall)
}

// run runs a case as a subtest. Several goroutines may call it at once.
func (c cluster) run(name string, body func(cluster)) {
	if c.ctx.Err() != nil {
		c.t.Errorf("interrupted before %s", name)
		return
	}
	c.t.Run(name, func(t *testing.T) {
		c.t = t
		defer func() {
			if t.Failed() && c.ctx.Err() == nil {
				c.describe()
			}
		}()
		body(c)
	})
}

// figures are the measurements that a run prints at its end.
type figures struct {
	mu    sync.Mutex
	lines []string
}

func (f *figures) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.lines, "\n")
}

func (c cluster) report(format string, args ...any) {
	c.t.Helper()
	line := fmt.Sprintf(format, args...)
	c.t.Log(line)
	c.figures.mu.Lock()
	defer c.figures.mu.Unlock()
	c.figures.lines = append(c.figures.lines, fmt.Sprintf("  %s: %s", strings.TrimPrefix(c.t.Name(), "TestKnative/"), line))
}
