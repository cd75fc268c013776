//go:build knative

package knative_test

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

func (c cluster) repairEach(subjects []subject) {
	c.t.Helper()
	for _, s := range subjects {
		c.await(s.function+" has repaired", s.upset(c))
	}
}

func upgrade(c cluster) {
	subjects := []subject{podStatus(c), nodePodProbe(c), workloadGuard()}
	c.installFor(previous(), "quiet", "", subjects...)
	c.awaitKnative()
	// The Broker has dropped what came before its Triggers were ready.
	c.must(c.lullOf(previous(), "", "sweep workloadguard --installed"))
	c.repairEach(subjects)
	c.awaitHistory(previous(), "podstatus", "is not ready")
	agent := get[appsv1.Deployment](c, kube.Deployments.Kind, appNamespace, "agent")

	file := current().file("quiet", functionsKey(subjects...))
	next := c.must(c.lullOf(current(), file, "manifests -f -"))
	diff := c.execute(next, "kubectl", "diff", "-f", "-")
	require.Equal(c.t, 1, diff.code, "kubectl diff finds differences, and no error: %s", diff.stderr)
	c.apply(next)
	// This change falls in the midst of the rollout.
	c.await("podstatus has repaired", subjects[0].upset(c))
	for _, s := range subjects {
		c.awaitRevision(s.function)
	}
	c.awaitKnative()
	c.must(c.lullOf(current(), file, "doctor -f -"))
	c.awaitHealth()

	assert.Contains(c.t, c.must(c.lull("history podstatus")), "is not ready", "the previous release's history is kept")
	assert.Equal(c.t, agent.UID, get[appsv1.Deployment](c, kube.Deployments.Kind, appNamespace, "agent").UID)
	c.repairEach(subjects)
}

func uninstall(c cluster) {
	subjects := []subject{workloadGuard(), vpcNode(c)}
	c.installFor(current(), "quiet", "", subjects...)
	c.awaitFirstSweeps()
	c.repairEach(subjects)
	finalizers := func() (all []string) {
		for _, object := range list[metav1.PartialObjectMetadata](c, cniNodes, "", "") {
			all = append(all, object.Finalizers...)
		}
		return all
	}
	require.NotEmpty(c.t, finalizers())

	c.must(c.lull("uninstall --yes"))
	assert.Empty(c.t, finalizers())
	// Events tell what happened to the user's objects, and expire by themselves.
	isEvent := func(kind string) bool { return kind == "events" || kind == "events.events.k8s.io" }
	kinds := strings.Join(slices.DeleteFunc(strings.Fields(c.kubectl("api-resources --verbs list,delete -o name")), isEvent), ",")
	var left []string
	defer func() { assert.Empty(c.t, left) }()
	c.await("all that has lull's label or name has gone", func() bool {
		left = strings.Fields(c.kubectl("get " + kinds + " --all-namespaces -l app.kubernetes.io/part-of=lull -o name"))
		// A function makes its own records.
		for name := range strings.FieldsSeq(c.kubectl("get leases,configmaps -o name -n " + lullNamespace)) {
			if strings.Contains(name, "/lull-") {
				left = append(left, name)
			}
		}
		return len(left) == 0
	})
	c.kubectl("get -n " + appNamespace + " deployment/agent workloadguard/agent namespace/" + lullNamespace)
}
