//go:build knative

package knative_test

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

const (
	// quickLetters has the Broker give up at once, so that a short outage outlasts its retries.
	quickLetters = "delivery: {retry: 1, backoffDelay: 100ms}"
	// outage is how long a fault lasts after the Broker has given up.
	outage = 15 * time.Second

	// timerMargin covers the rounding of a stored time, and the way from the source to a new pod.
	timerMargin = 3 * time.Second
)

// owedWork is what must get done though no further event asks for it. Each case has a node of its own, and so a key.
func owedWork(c cluster) {
	c.installFor(current(), "quiet", quickLetters, subject{function: "podstatus", options: noSweeps}, flowConfig(c))
	c.awaitFirstSweeps()

	var waiting sync.WaitGroup
	waiting.Go(func() { c.run("timer", timer) })
	c.run("webhook-outage", webhookOutage)
	c.run("dead-letter", deadLetter)
	c.run("pod-outage", podOutage)
	waiting.Wait()
	c.run("activator-outage", activatorOutage)
}

// flowconfig replaces a pod that has failed once it is a minute old, and asks for no slack.
func timer(c cluster) {
	born := c.await("flowconfig has made a new pod", c.deleteUntilReplaced(kube.Pods.Kind, flowNamespace, flowPod, func() bool { return true }))
	failed := get[corev1.Pod](c, kube.Pods.Kind, flowNamespace, flowPod)
	c.kubectl("patch -n " + flowNamespace + " pod/" + flowPod + ` --subresource status -p {"status":{"phase":"Failed"}}`)
	isReplaced := func() bool {
		pod := get[corev1.Pod](c, kube.Pods.Kind, flowNamespace, flowPod)
		return pod != nil && pod.UID != failed.UID
	}
	c.awaitScaleDown("flowconfig")
	require.False(c.t, isReplaced(), "it did not sleep before its timer")

	woken := c.await("the timer starts a pod", func() bool { return c.isAwake("flowconfig") })
	replaced := c.await("the pod is replaced", isReplaced)
	due := born.Add(time.Minute)
	c.report("a timer of a minute started a pod %.1f s late, which had repaired %.1f s later", woken.Sub(due).Seconds(), replaced.Sub(woken).Seconds())
	assert.WithinDuration(c.t, due, woken, timerMargin)
}

// requireRepairAfter ends an outage, and makes no further change.
func (c cluster) requireRepairAfter(end func(), repaired func() bool) {
	c.t.Helper()
	require.False(c.t, repaired(), "there was no outage")
	end()
	ended := time.Now()
	c.report("repaired %.1f s after the outage", c.await("the pods are repaired", repaired).Sub(ended).Seconds())
	c.await("podstatus has no fault left", func() bool { return c.lull("status podstatus").code == 0 })
}

func (c cluster) assertFailing(n virtualNode) {
	c.t.Helper()
	status := c.lull("status podstatus")
	assert.Equal(c.t, 1, status.code, status.String())
	assert.Contains(c.t, status.String(), n.name, "status names the key that fails")
}

func webhookOutage(c cluster) {
	n := c.joinVirtualNode("webhook", 3)
	unblock := c.blockRepairs(n)
	repaired := c.flip(n)
	c.awaitDeadLetter("podstatus")
	c.pause(outage)
	c.assertFailing(n)
	c.requireRepairAfter(unblock, repaired)
}

func deadLetter(c cluster) {
	n := c.joinVirtualNode("letter", 1)
	isListed := func() bool { return strings.Contains(c.must(c.lull("replay --list")), n.name) }
	unblock := c.blockRepairs(n)
	repaired := c.flip(n)
	c.await("the dead letter is listed", isListed)

	unblock()
	require.Regexp(c.t, "^20", c.ping(c.forwardGateway("podstatus"), "podstatus"))
	require.True(c.t, repaired())
	c.await("the dead letter has gone", func() bool { return !isListed() })
}

// podOutage keeps the function from starting, so that only the sink hears of the event.
func podOutage(c cluster) {
	n := c.joinVirtualNode("pods", 3)
	c.awaitScaleDown("podstatus")
	restore := c.holdPods("podstatus-00001")
	repaired := c.flip(n)
	c.await("the dead letter is listed", func() bool { return strings.Contains(c.must(c.lull("replay --list")), n.name) })
	c.assertFailing(n)
	c.requireRepairAfter(restore, repaired)
}

// activatorOutage cuts off the function and the sink alike, so that only the source knows of the event.
func activatorOutage(c cluster) {
	n := c.joinVirtualNode("activator", 3)
	activators := list[appsv1.Deployment](c, kube.Deployments.Kind, metav1.NamespaceAll, "app.kubernetes.io/name=knative-serving,app.kubernetes.io/component=activator")
	require.Len(c.t, activators, 1)
	activator := activators[0]
	where := " -n " + activator.Namespace + " deployment/" + activator.Name
	restore := func(c cluster) {
		c.kubectl(fmt.Sprint("scale --replicas ", *activator.Spec.Replicas, where))
		c.kubectl(fmt.Sprint("rollout status --timeout ", patience, where))
	}
	c.afterwards(restore)
	c.kubectl("scale --replicas 0" + where)
	// Left to itself, it would serve for most of a minute more.
	c.kubectl("delete pods --now -n " + activator.Namespace + " -l " + metav1.FormatLabelSelector(activator.Spec.Selector))

	repaired := c.flip(n)
	c.pause(outage)
	c.requireRepairAfter(func() { restore(c) }, repaired)
}

// With stock sources nothing tries a dead letter again before the next sweep, so only the replay can repair.
func replayWithCurl(c cluster) {
	n := c.joinVirtualNode("virtual", 3)
	c.install(current(), current().file("stock", quickLetters+"\n"+applying))
	c.awaitKnative()
	unblock := c.blockRepairs(n)
	repaired := c.flip(n)
	c.awaitDeadLetter("podstatus")
	// Kubernetes taints a node that is not ready, and each such change is an event.
	c.awaitScaleDown("podstatus")
	unblock()

	script := c.must(c.lull("replay --curl --url " + c.forwardGateway("podstatus")))
	require.False(c.t, repaired())
	answer := c.execute(script, "sh", "-e")
	require.True(c.t, answer.code == 0 && repaired(), "%s\n%s", script, answer)
	assert.Contains(c.t, answer.stdout, n.name+"-0", "the reply names the changes")
}
