package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/shared/kube"
)

// recordCluster has a release write one of everything that it stores, and keeps that.
func (b baseline) recordCluster(t *testing.T, release program) {
	c := newCluster(t)
	admin := c.asAdmin(t, release)
	manifests := admin.Run("manifests", "-f", b.path(installFile)).Exits(0).Stdout
	b.write(t, manifestsFile, manifests)
	c.install(t, manifests)
	c.apply(t, "%s", read(t, filepath.Join(inputs, "cluster.yaml")))

	urls := map[string]string{}
	for _, name := range c.services() {
		urls[name] = c.serve(t, release, name)
	}
	sweepAll := func() {
		for _, url := range urls {
			admin.Run("event", "sweep", "--url", url).Exits(0)
		}
	}
	sweepAll()
	c.playControllers(t)
	sweepAll()
	sweepAll()

	// A sweep that fails leaves its cursor.
	heal := c.ec2.Intercept("", ec2sim.Fail(ec2sim.ErrUnauthorized))
	admin.Run("event", "sweep", "--url", urls["vpcnode"]).Exits(2)
	heal()
	admin.Run("pause", "podstatus").Exits(0)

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
