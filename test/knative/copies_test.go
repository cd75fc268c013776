//go:build knative

package knative_test

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// twoCopies has two pods share a burst of events about the same nodes.
func twoCopies(c cluster) {
	nodes := []virtualNode{c.joinVirtualNode("a", 10), c.joinVirtualNode("b", 10), c.joinVirtualNode("c", 10)}
	c.install(current(), current().file("quiet", applying))
	c.awaitFirstSweeps()
	// On the Revision, this annotation makes no new one.
	c.kubectl("annotate revisions --overwrite -n " + lullNamespace + " -l serving.knative.dev/service=podstatus autoscaling.knative.dev/min-scale=2")
	var copies []string
	c.await("two copies are ready", func() bool {
		copies = nil
		for _, pod := range c.podsOf("podstatus") {
			if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, isReady) {
				copies = append(copies, pod.Name)
			}
		}
		return len(copies) == 2
	})

	hasWritten := func(pod string) bool {
		return strings.Contains(c.kubectl("logs -c lull -n "+lullNamespace+" "+pod), `"changed"`)
	}
	c.await("each copy has repaired", func() bool {
		var repairs []func() bool
		for _, n := range nodes {
			repairs = append(repairs, c.flip(n))
		}
		for _, repaired := range repairs {
			c.await("the pods are repaired", repaired)
		}
		return hasWritten(copies[0]) && hasWritten(copies[1])
	})

	// The node flaps without waiting, so the copies work from different states of it.
	for _, n := range nodes {
		for _, status := range []corev1.ConditionStatus{"False", "True", "False", "True", "False"} {
			c.setReady(n, status)
		}
	}
	c.await("a plan finds nothing to change", func() bool { return c.lull("plan podstatus --installed").code == 0 })
	for _, n := range nodes {
		assert.Equal(c.t, n.pods, c.markedPods(n))
	}
	c.awaitHealth()
}

func isReady(condition corev1.PodCondition) bool {
	return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
}
