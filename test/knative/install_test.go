//go:build knative

package knative_test

import (
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/shared/kube"
)

const (
	// catchUp is how long after its revision is ready a function may take to repair what it finds.
	catchUp  = 10 * time.Second
	slowPull = 20 * time.Second
)

const (
	planning = "mode: plan\nfunctions: {podstatus: {" + noSweeps + "}}"
	applying = "mode: apply\nfunctions: {podstatus: {" + noSweeps + "}}"
)

// requireCatchUp follows an apply that calls for a sweep.
func (c cluster) requireCatchUp(repaired func() bool) {
	c.t.Helper()
	ready := c.awaitRevision("podstatus")
	took := c.await("the pods are repaired", repaired).Sub(ready)
	c.report("repaired %.1f s after the revision was ready", took.Seconds())
	assert.LessOrEqual(c.t, took, catchUp)
}

// slowly holds back the pods of the revision that deploy makes, as an image that is slow
// to pull would. Where images are at hand, a revision is ready before anything can miss it.
func (c cluster) slowly(revision string, deploy func()) {
	c.t.Helper()
	release := c.holdPods(revision)
	deploy()
	c.pause(slowPull)
	require.NotEqual(c.t, revision, get[knative.Service](c, knative.Services.Kind, lullNamespace, "podstatus").Status.LatestReadyRevisionName)
	assert.Contains(c.t, c.lull("status").String(), "waits for")
	release()
}

func firstInstall(c cluster) {
	repaired := c.flip(c.joinVirtualNode("virtual", 3))
	file := current().file("quiet", applying)
	c.slowly("podstatus-00001", func() { c.install(current(), file) })
	c.requireCatchUp(repaired)
	c.must(c.lullOf(current(), file, "doctor -f -"))
	c.awaitHealth()
}

// shadow installs as the README does.
func shadow(c cluster) {
	early, late := c.joinVirtualNode("early", 1), c.joinVirtualNode("late", 1)
	c.flip(early)
	initialise := c.command(*currentLull, "init", "podstatus", "--image", *currentImage)
	initialise.Dir = c.t.TempDir()
	c.must(c.complete(initialise, ""))
	file, err := os.ReadFile(filepath.Join(initialise.Dir, "lull.yaml"))
	require.NoError(c.t, err)

	c.install(current(), string(file))
	c.awaitFirstSweeps()
	c.flip(late)
	c.awaitHistory(current(), "would patch Pod "+appNamespace+"/"+early.name, "still differs")
	c.awaitHistory(current(), "would patch Pod "+appNamespace+"/"+late.name, "still differs", "Node "+late.name)

	for _, pod := range list[corev1.Pod](c, kube.Pods.Kind, appNamespace, "node") {
		assert.NotContains(c.t, pod.Labels, "liqo.io/remote-unavailable")
		for _, entry := range pod.ManagedFields {
			assert.NotContains(c.t, entry.Manager, "lull", "it wrote to %s", pod.Name)
		}
	}
	c.awaitHealth()
}

// inShadow leaves a fault that a revision in plan mode has seen, and that no further event will tell of.
func (c cluster) inShadow(r release) (repaired func() bool) {
	c.t.Helper()
	n := c.joinVirtualNode("virtual", 3)
	c.install(r, r.file("quiet", planning))
	c.awaitKnative()
	repaired = c.flip(n)
	c.awaitHistory(r, "would patch Pod "+appNamespace+"/"+n.name)
	require.False(c.t, repaired())
	return repaired
}

func cutOver(c cluster) {
	c.run("mode-and-image", func(c cluster) {
		repaired := c.inShadow(previous())
		c.slowly("podstatus-00002", func() { c.deploy(current(), current().file("quiet", applying)) })
		c.requireCatchUp(repaired)
		c.awaitHealth()
	})
	// Here both revisions are of this release. An annotation on every pod restarts the source, as a new image does.
	c.run("mode-and-source", func(c cluster) {
		repaired := c.inShadow(current())
		c.slowly("podstatus-00002", func() {
			c.deploy(current(), current().file("quiet", applying+"\nannotations: {example.com/build: next}"))
		})
		c.requireCatchUp(repaired)
		c.awaitHealth()
	})
	c.run("mode-alone", func(c cluster) {
		repaired := c.inShadow(current())
		c.deploy(current(), current().file("quiet", applying))
		c.requireCatchUp(repaired)
		c.awaitHealth()
	})
}
