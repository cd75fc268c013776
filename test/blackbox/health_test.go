package blackbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// These tests write what Knative's controllers would, since those cannot run here.

var knativeDeployments = map[string][]string{
	"knative-serving":  {"activator", "autoscaler", "controller", "webhook"},
	"knative-eventing": {"eventing-controller", "eventing-webhook", "pingsource-mt-adapter"},
}

// runKnative makes Knative's own Deployments and Kubernetes Services.
func (s site) runKnative() {
	for namespace, names := range knativeDeployments {
		s.EnsureNamespace(s.T, namespace)
		for _, name := range names {
			s.scale(namespace, name, 1, 1)
		}
	}
	s.EnsureNamespace(s.T, "gateway")
	s.serve("gateway", "internal", true)
	for _, name := range []string{"broker-ingress", "broker-filter", "imc-dispatcher"} {
		s.serve("knative-eventing", name, true)
	}
}

func (s site) scale(namespace, name string, wanted, available int) {
	s.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {replicas: %d,
  selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`, namespace, name, wanted)
	s.setStatus(kube.Deployments.Kind, namespace, name,
		fmt.Sprintf(`"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%d,"availableReplicas":%[2]d`, wanted, available))
}

func (s site) serve(namespace, name string, ready bool) {
	s.apply(`{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s}, spec: {selector: {a: b}, ports: [{port: 80}]}}`, namespace, name)
	s.apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [{addresses: [192.0.2.1], conditions: {ready: %t}}],
  metadata: {namespace: %s, name: %s, labels: {kubernetes.io/service-name: %[3]s}}}`, ready, namespace, name)
}

func (s site) alias(name, target string) {
	s.apply(`{apiVersion: v1, kind: Service, metadata: {namespace: lull-system, name: %s}, spec: {type: ExternalName, externalName: %s}}`, name, target)
}

// setStatus reports on an object's latest generation.
func (s site) setStatus(kind kube.Kind, namespace, name, fields string) {
	s.T.Helper()
	object, err := s.Dynamic(kind, namespace).Get(s.T.Context(), name, metav1.GetOptions{})
	require.NoError(s.T, err)
	s.patch(kind, namespace, name, fmt.Sprintf(`{"status":{"observedGeneration":%d,%s}}`, object.GetGeneration(), fields), "status")
}

func (s site) report(kind kube.Kind, name, ready, reason string, ago time.Duration) {
	s.setStatus(kind, rig.Namespace, name, fmt.Sprintf(`"conditions":[{"type":"Ready","status":%q,"reason":%q,"lastTransitionTime":%q}]`,
		ready, reason, time.Now().Add(-ago).UTC().Format(time.RFC3339)))
}

// makeReady gives each of Knative's objects what it has once it works.
func (s site) makeReady() {
	for _, kind := range knative.Kinds() {
		objects, err := s.Dynamic(kind, rig.Namespace).List(s.T.Context(), metav1.ListOptions{})
		require.NoError(s.T, err)
		for _, object := range objects.Items {
			name := object.GetName()
			switch kind {
			case knative.Services.Kind:
				s.markSwept(name)
				s.alias(name, "internal.gateway.svc.cluster.local")
				s.setStatus(kind, rig.Namespace, name, `"latestReadyRevisionName":"r1","latestCreatedRevisionName":"r1",
  "address":{"url":"http://`+name+`.lull-system.svc.cluster.local"}`)
			case knative.Brokers.Kind:
				s.alias("channel", "imc-dispatcher.knative-eventing.svc.cluster.local")
				s.setStatus(kind, rig.Namespace, name, `"address":{"url":"http://broker-ingress.knative-eventing.svc.cluster.local/lull-system/lull"},
  "annotations":{"knative.dev/channelAddress":"http://channel.lull-system.svc.cluster.local"}`)
			case knative.ContainerSources.Kind, knative.APIServerSources.Kind:
				s.scale(rig.Namespace, name+"-adapter", 1, 1)
				s.patch(kube.Deployments.Kind, rig.Namespace, name+"-adapter", fmt.Sprintf(
					`{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"controller":true}]}}`,
					kind.APIVersion(), kind.Name, name, object.GetUID()))
			}
			s.report(kind, name, "True", "", 0)
		}
	}
}

// markSwept writes what the first sweep of a function's declared revision would.
func (s site) markSwept(name string) {
	declared, err := declaration.Get(s.T.Context(), s.Admin, rig.Namespace, name)
	require.NoError(s.T, err)
	if declared == nil {
		return
	}
	s.editRecord(name, func(rec *record.Record) { rec.SweptBy = declared.Revision })
}

func newKnativeSite(t *testing.T) site {
	s := newSite(t, rig.NewCluster(t), "True")
	for _, kind := range append(knative.Kinds(), knative.Revisions.Kind) {
		s.InstallCRD(t, kind)
	}
	s.runKnative()
	s.install(teamA)
	rig.Eventually(t, "RBAC is in force", func() bool {
		return s.Allows(t, "lull-podstatus", patchPods) && !strings.Contains(s.Run("status").Stdout, "may not")
	})
	return s
}

func TestStatusAndDoctorSeeWhatIsDownOnThePath_Long(t *testing.T) {
	t.Parallel()
	s := newKnativeSite(t)
	s.install("image: example.com/lull:1\nsource: stock\nmode: apply\nfunctions: {workloadguard: {}}")
	s.makeReady()
	s.awaitCode(0, "doctor")
	require.NotContains(t, s.Run("status").Exits(0).Stdout, "\n\n", "nothing calls for a remark")

	for _, c := range []struct {
		breakIt func()
		wanted  string
	}{
		{func() { s.scale("knative-serving", "activator", 0, 0) }, "Knative's activator is scaled to zero"},
		{func() { s.scale("knative-serving", "autoscaler", 1, 0) }, "Knative's autoscaler has no available pod"},
		{func() { s.remove(kube.Deployments.Kind, "knative-serving", "activator") }, "Knative's activator is missing"},
		{func() { s.serve("gateway", "internal", false) }, "Serving's ingress, gateway/internal, has no ready pod"},
		{func() { s.serve("knative-eventing", "broker-ingress", false) }, "the Broker's ingress, knative-eventing/broker-ingress, has no ready pod"},
		{func() { s.serve("knative-eventing", "imc-dispatcher", false) }, "the Broker's dispatcher, knative-eventing/imc-dispatcher, has no ready"},
		{func() { s.remove(kube.Services.Kind, "knative-eventing", "broker-filter") }, "the Broker's filter, knative-eventing/broker-filter, is missing"},
		{func() { s.scale(rig.Namespace, "lull-source-adapter", 0, 0) }, "the quiet source is scaled to zero"},
		{func() { s.scale(rig.Namespace, "lull-workloadguard-adapter", 0, 0) }, "ApiServerSource lull-system/lull-workloadguard is scaled to zero"},
		{func() { s.report(knative.Brokers.Kind, "lull", "False", "NoChannel", time.Hour) }, "Broker lull-system/lull is not ready: NoChannel"},
		{func() { s.report(knative.Triggers.Kind, "lull-podstatus", "Unknown", "Why", time.Hour) }, "Trigger lull-system/lull-podstatus is not ready"},
		{func() { s.report(knative.Services.Kind, "podstatus", "False", "RevisionFailed", 0) }, "Service lull-system/podstatus is not ready"},
		{func() { s.remove(knative.Triggers.Kind, rig.Namespace, "lull-podstatus") }, "Trigger lull-system/lull-podstatus is missing"},
	} {
		c.breakIt()
		s.Run("status").Exits(1, c.wanted)
		require.NotContains(t, s.Run("doctor").Exits(1, c.wanted).Stderr, "Waiting", "it has failed for good")
		s.runKnative()
		s.install(teamA)
		s.makeReady()
	}

	t.Log("what carries no event")
	s.scale("knative-serving", "controller", 0, 0)
	s.Run("status").Exits(0, "Knative's controller is scaled to zero")
	s.Run("doctor").Exits(1, "Knative's controller is scaled to zero")
	s.runKnative()
	s.report(knative.Triggers.Kind, "lull-podstatus", "False", "Why", time.Hour)
	s.Run("status", "workloadguard").Exits(0)
	s.makeReady()

	t.Log("someone who may read lull's namespace alone")
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: lull-system, name: tenant},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: tenant}]}`)
	s.awaitCode(0, "status", "--as", "tenant")
	unseen := []string{"could not check Knative Serving", "could not check the Broker's dispatcher", "could not check Serving's ingress"}
	s.Run("status", "--as", "tenant").Exits(0, unseen...)
	require.NotRegexp(t, `(?m)^ok +(knative|objects)`, s.Run("doctor", "--as", "tenant").Exits(0, unseen...).Stdout)
}

func TestDoctorWaitsForWhatIsNotReadyYet_Long(t *testing.T) {
	t.Parallel()
	s := newKnativeSite(t)
	s.report(knative.Triggers.Kind, "lull-podstatus", "False", "BrokerNotConfigured", 0)
	s.Run("status").Exits(1, "Trigger lull-system/lull-podstatus is not ready")
	s.Run("doctor", "--wait", "-1s").Exits(2, "--wait")
	require.Empty(t, s.Run("doctor", "--wait", "0").Exits(1, "BrokerNotConfigured").Stderr)
	require.Contains(t, s.Run("doctor", "--wait", "1s").Exits(1, "BrokerNotConfigured").Stderr, "Waiting")

	awaits := func(part string) {
		t.Helper()
		doctor := s.Start("doctor")
		doctor.Await("Waiting .*" + part)
		s.makeReady()
		<-doctor.Exited
		require.Zero(t, doctor.End())
		require.NotContains(t, doctor.Output(), "problem")
	}
	awaits("Broker lull-system/lull")

	t.Log("an upgrade, while the old revision serves")
	s.install(strings.Replace(teamA, "lull:1", "lull:2", 1))
	s.Run("status").Exits(1, "waits for Knative to roll out its Service")
	awaits("Service lull-system/podstatus")
	s.editRecord("podstatus", func(rec *record.Record) { rec.SweptBy = "older" })
	s.Run("status").Exits(1, "waits for the quiet source's ping")
	s.Run("doctor", "--wait", "0").Exits(1, "has not swept yet")
	awaits("the first sweep of podstatus")
	rollOut := func() {
		s.report(knative.Services.Kind, "podstatus", "Unknown", "", 0)
		s.setStatus(knative.Services.Kind, rig.Namespace, "podstatus", `"latestCreatedRevisionName":"r2"`)
	}
	rollOut()
	s.Run("status").Exits(0)
	awaits("Service lull-system/podstatus")

	t.Log("what has failed for good")
	rollOut()
	s.apply(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: lull, image: a}]},
  metadata: {namespace: lull-system, name: p, labels: {serving.knative.dev/revision: r2}},
  status: {containerStatuses: [{name: lull, image: a, imageID: "", ready: false, restartCount: 0, state: {waiting: {reason: ImagePullBackOff}}}]}}`)
	require.Empty(t, s.Run("doctor").Exits(1, "ImagePullBackOff").Stderr)
	s.Run("status").Exits(1, "ImagePullBackOff")
	s.remove(kube.Pods.Kind, rig.Namespace, "p")
	s.remove(clusterRoles, "", "lull-podstatus")
	rig.Eventually(t, "the change of RBAC is in force", func() bool { return !s.Allows(t, "lull-podstatus", patchPods) })
	failed := s.Run("doctor").Exits(1, "may not")
	require.Empty(t, failed.Stderr)
	require.Equal(t, 1, strings.Count(failed.Stdout, "problem "), "what is only not ready yet is no problem")
}

func TestThereIsNoPathToCheckUnderTheLocalRunner_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	for _, kind := range knative.Kinds() {
		s.InstallCRD(t, kind)
	}
	s.up(teamA)
	s.awaitCode(0, "status")
	require.NotContains(t, s.Run("status").Stdout, "Knative")
	require.Empty(t, s.Run("doctor").Exits(0, "acts Knative out").Stderr)
}
