package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// recordCluster has a release write one of everything that it stores, and keeps that.
func (b baseline) recordCluster(t *testing.T, release program) {
	c := newCluster(t)
	admin := c.asAdmin(t, release)
	manifests := b.manifestsOf(t, release)
	b.write(t, manifestsFile, manifests)
	c.install(t, manifests)
	c.apply(t, "%s", read(t, filepath.Join(inputs, "cluster.yaml")))

	urls := map[string]string{}
	for _, name := range c.services() {
		urls[name] = c.serve(t, release, name)
	}
	sweepAll := func(except ...string) {
		for name, url := range urls {
			if !slices.Contains(except, name) {
				admin.Run("event", "sweep", "--url", url).Exits(0)
			}
		}
	}
	sweepAll()
	c.playControllers(t)
	sweepAll()
	sweepAll()

	c.leaveRefusedWrite(t, admin, urls[site])
	c.leaveLeaks()
	sweepAll(site)
	c.leaveFight(t, urls[site])

	// A sweep that fails leaves its cursor.
	heal := c.ec2.Intercept("", ec2sim.Fail(ec2sim.ErrUnauthorized))
	admin.Run("event", "sweep", "--url", urls["vpcnode"]).Exits(2)
	heal()
	// A pause leaves a held change in the history.
	admin.Run("pause", "podstatus").Exits(0)
	c.unmark(t)
	require.Equal(t, http.StatusOK, aboutNode("virtual-1").send(t, urls["podstatus"]).status)
	c.patch(t, kube.Pods.Kind, "default", "web", `{"metadata":{"labels":{"liqo.io/remote-unavailable":"true"}}}`)

	var saved []string
	sink := c.serve(t, release, "deadletters")
	for i, args := range []string{
		"node virtual-1 --function podstatus",
		"pod game-1 --function nodepodprobe --action delete --field spec.nodeName=edge-1",
		"daemonset network-agent -n kube-system --function workloadguard",
		"sweep --function flowconfig",
	} {
		event := admin.Run(strings.Fields("event -o json " + args)...).Exits(0).Stdout
		saved = append(saved, event)
		b.write(t, fmt.Sprintf("events/%d.json", i+1), event)
		failed := strings.Replace(event, "{", `{"knativeerrorcode":503,"knativeerrordata":"dGhlIEFQSSBzZXJ2ZXIgd2FzIGF3YXk=",`, 1)
		require.Equal(t, http.StatusNoContent, structured(failed).send(t, sink).status)
	}
	b.write(t, "events/batch.json", "["+strings.Join(saved, ",")+"]\n")
	b.write(t, guardFile, admin.Run("guard", "daemonset/network-agent", "--name", "exported").Exits(0).Stdout)

	b.write(t, objectsFile, indented(t, c.objects(t)))
	b.write(t, trunksFile, indented(t, c.ec2.Interfaces("trunk")))
	b.write(t, contentsFile, c.contents(t, release).String())
	b.write(t, answersFile, b.answersOf(t, c, release).String())
}

// leaveRefusedWrite leaves a problem, and a timer that is due. The cause is not kept.
func (c *cluster) leaveRefusedWrite(t *testing.T, admin lulltest.CLI, url string) {
	c.apply(t, "%s", read(t, filepath.Join(inputs, "refusal.yaml")))
	rig.Eventually(t, "the policy is in force", func() bool {
		err := kube.Services.CheckCreate(t.Context(), c.Client(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: unfinished, Name: refusedSite}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		})
		return err != nil
	})
	c.apply(t, `{apiVersion: example.com/v1, kind: Site, metadata: {namespace: %s, name: %s}, spec: {image: web}}`, unfinished, refusedSite)
	require.Equal(t, http.StatusUnprocessableEntity, aboutSite(unfinished, refusedSite).send(t, url).status)
	rig.Eventually(t, "its timer is due", func() bool {
		time.Sleep(time.Second)
		return strings.Contains(admin.Run("status", site).Stdout, " due ")
	})
}

// leaveLeaks gives vpcnode one more overdue interface than it may delete, which it
// must remember, and one to tag.
func (c *cluster) leaveLeaks() {
	for _, unusedSince := range []time.Duration{2 * time.Hour, time.Hour, 0} {
		tags := map[string]string{"eks:eni:owner": "eks-vpc-resource-controller", "kubernetes.io/cluster/prod": "owned"}
		if unusedSince > 0 {
			tags["lull.dev/unused-since"] = time.Now().Add(-unusedSince).UTC().Format(time.RFC3339)
		}
		c.ec2.Put(ec2sim.Interface{Type: "trunk", Description: "aws-k8s-trunk-eni", Tags: tags})
	}
}

// leaveFight spends an object's allowance.
func (c *cluster) leaveFight(t *testing.T, url string) {
	require.GreaterOrEqual(t, c.repairsUntilBraked(t, url), allowance-1)
}

func indented(t *testing.T, value any) string {
	text, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	return string(text) + "\n"
}

// playControllers answers the first writes as the scheduler, a kubelet, the
// DaemonSet controller and Kruise would.
func (c *cluster) playControllers(t *testing.T) {
	setStatus := func(kind kube.Kind, namespace, name, status string) {
		patch := []byte(`{"status":` + status + `}`)
		_, err := c.Dynamic(kind, namespace).Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}
	_, err := c.Dynamic(kube.Pods.Kind, "default").Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Binding", "metadata": map[string]any{"name": flowPod}, "target": map[string]any{"name": "edge-1"},
	}}, metav1.CreateOptions{}, "binding")
	require.NoError(t, err)
	setStatus(kube.Pods.Kind, "default", flowPod, `{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}`)
	setStatus(kube.DaemonSets.Kind, metav1.NamespaceSystem, "network-agent", `{"observedGeneration":1,"desiredNumberScheduled":3,
		"currentNumberScheduled":3,"updatedNumberScheduled":3,"numberReady":3,"numberAvailable":3}`)
	setStatus(kube.DaemonSets.Kind, metav1.NamespaceSystem, "rolling-agent", `{"observedGeneration":1,"desiredNumberScheduled":3,
		"currentNumberScheduled":3,"updatedNumberScheduled":1,"numberReady":2,"numberAvailable":2,"numberUnavailable":1}`)

	game, err := kube.Pods.Get(t.Context(), c.Client(), "default", "game-1")
	require.NoError(t, err)
	c.apply(t, `
apiVersion: apps.kruise.io/v1alpha1
kind: NodePodProbe
metadata: {name: edge-1}
spec:
  podProbes: [{namespace: default, name: game-1, uid: %[1]q, IP: 192.0.2.1}]
status:
  podProbeStatuses: [{namespace: default, name: game-1, uid: %[1]q, probeStates: [{name: "game#idle", state: Succeeded}]}]`, game.UID)
}
