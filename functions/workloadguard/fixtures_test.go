package workloadguard

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

const (
	system     = "kube-system"
	agent      = "antrea-agent"
	controller = "antrea-controller"
	// antrea names the guard and the ClusterOperator.
	antrea           = "antrea"
	installNamespace = "antrea-operator"
	installName      = "antrea-install"
)

// Writes, as the rig spells them.
const (
	createAgent      = "create daemonsets kube-system/antrea-agent"
	createController = "create deployments kube-system/antrea-controller"
	createOperator   = "create clusteroperators antrea"
	patchGuard       = "patch workloadguards/status antrea"
	patchOperator    = "patch clusteroperators/status antrea"
	patchInstall     = "patch antreainstalls/status antrea-operator/antrea-install"
)

// Conditions, as [states] spells them.
const (
	starting   = "False Startup / True Deploying / False"
	healthy    = "True / False / False"
	rollingOut = "True / True Deploying / False"
)

var (
	agentRead     = functiontest.Call{Verb: "get", Resource: "daemonsets"}
	agentCreate   = functiontest.Call{Verb: "create", Resource: "daemonsets"}
	guardWrite    = functiontest.Call{Verb: "patch", Resource: "workloadguards/status"}
	operatorRead  = functiontest.Call{Verb: "get", Resource: "clusteroperators"}
	operatorWrite = functiontest.Call{Verb: "patch", Resource: "clusteroperators/status"}
)

func manifest(kind, namespace, name string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {namespace: %q, name: %q, labels: {app: antrea}}, spec: {
  selector: {matchLabels: {app: antrea}},
  template: {metadata: {labels: {app: antrea}}, spec: {containers: [{name: main, image: "antrea:declared"}]}}}}`, kind, namespace, name)
}

func agentManifest() string      { return manifest("DaemonSet", system, agent) }
func controllerManifest() string { return manifest("Deployment", system, controller) }

func withImage(manifest, image string) string {
	return strings.Replace(manifest, "antrea:declared", image, 1)
}

func entries(t testing.TB, manifests ...string) []api.Workload {
	var workloads []api.Workload
	for _, manifest := range manifests {
		raw, err := yaml.YAMLToJSON([]byte(manifest))
		require.NoError(t, err)
		workloads = append(workloads, api.Workload{Manifest: runtime.RawExtension{Raw: raw}})
	}
	return workloads
}

func antreaGuard(t testing.TB) *api.WorkloadGuard {
	return &api.WorkloadGuard{ObjectMeta: metav1.ObjectMeta{Name: antrea}, Spec: api.Spec{
		Workloads: entries(t, agentManifest(), controllerManifest()),
		Version:   "1.14.1",
		ReportTo:  api.ReportTo{ClusterOperator: antrea, AntreaInstall: api.NamespacedName{Namespace: installNamespace, Name: installName}},
	}}
}

// declare creates the usual guard, after any edits.
func declare(w *functiontest.World, edits ...func(*api.WorkloadGuard)) {
	g := antreaGuard(w)
	for _, edit := range edits {
		edit(g)
	}
	functiontest.Create(w, api.Resource, g)
}

func editGuard(w *functiontest.World, edit func(*api.WorkloadGuard)) {
	functiontest.Edit(w, api.Resource, "", antrea, edit)
}

func noTargets(g *api.WorkloadGuard) { g.Spec.ReportTo = api.ReportTo{} }

func createInstall(w *functiontest.World) {
	w.Apply(`{apiVersion: operator.antrea.vmware.com/v1, kind: AntreaInstall, metadata: {namespace: antrea-operator, name: antrea-install},
  spec: {antreaAgentConfig: "", antreaCNIConfig: "", antreaControllerConfig: "", antreaPlatform: kubernetes}}`)
}

func createTargets(w *functiontest.World) {
	createInstall(w)
	w.Apply(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: antrea}, spec: {}}`)
}

// setStatus replaces fields of a target's status, as another writer would.
func setStatus(w *functiontest.World, kind kube.Kind, status string) {
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	require.NoError(w, err)
	name := map[kube.Kind]string{clusterOperators.Kind: antrea, antreaInstalls.Kind: installName}[kind]
	w.MergePatch(kind, installNamespace, name, string(patch), "status")
}

// agentAt plays the DaemonSet controller on three nodes.
func agentAt(w *functiontest.World, updated, ready int32) {
	functiontest.EditStatus(w, kube.DaemonSets, system, agent, func(d *appsv1.DaemonSet) {
		d.Status = appsv1.DaemonSetStatus{
			ObservedGeneration: d.Generation, DesiredNumberScheduled: 3, CurrentNumberScheduled: 3,
			UpdatedNumberScheduled: updated, NumberReady: ready, NumberAvailable: ready, NumberUnavailable: 3 - ready,
		}
	})
}

// controllerAt plays the Deployment controller.
func controllerAt(w *functiontest.World, ready int32) {
	functiontest.EditStatus(w, kube.Deployments, system, controller, func(d *appsv1.Deployment) {
		wanted := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: wanted, UpdatedReplicas: wanted,
			ReadyReplicas: ready, AvailableReplicas: ready, UnavailableReplicas: wanted - ready,
		}
	})
}

func settle(w *functiontest.World) {
	agentAt(w, 3, 3)
	controllerAt(w, 1)
}

// install is someone else's installation, up and running.
func install(w *functiontest.World) {
	w.Apply("---\n" + agentManifest() + "\n---\n" + controllerManifest())
	settle(w)
}

// guarded is a healthy installation that the function has reported on.
func guarded(w *functiontest.World, edits ...func(*api.WorkloadGuard)) {
	createTargets(w)
	install(w)
	declare(w, edits...)
	guardEvent(w).Succeeded()
}

func guardEvent(w *functiontest.World) functiontest.Outcome {
	return w.Event(function.Update, api.Resource.Kind, "", antrea)
}

func agentEvent(w *functiontest.World, action function.Action) functiontest.Outcome {
	return w.Event(action, kube.DaemonSets.Kind, system, agent)
}

func removeAgent(w *functiontest.World) { w.Remove(kube.DaemonSets.Kind, system, agent) }

func liveAgent(w *functiontest.World) *appsv1.DaemonSet {
	return functiontest.Get(w, kube.DaemonSets, system, agent)
}

func agentImage(w *functiontest.World) string {
	return liveAgent(w).Spec.Template.Spec.Containers[0].Image
}

func guardStatus(w *functiontest.World) api.Status {
	return functiontest.Get(w, api.Resource, "", antrea).Status
}

func message(w *functiontest.World, conditionType string) string {
	return find(guardStatus(w).Conditions, conditionType).Message
}

func operatorStatus(w *functiontest.World) reportStatus {
	return functiontest.Get(w, clusterOperators, "", antrea).Status
}

func installStatus(w *functiontest.World) reportStatus {
	return functiontest.Get(w, antreaInstalls, installNamespace, installName).Status
}

func conditionsOf(status reportStatus) []api.Condition {
	var conditions []api.Condition
	for _, c := range status.Conditions {
		conditions = append(conditions, c.Condition)
	}
	return conditions
}

// states gives Available, Progressing and Degraded, each with its reason.
func states(conditions []api.Condition) string {
	var parts []string
	for _, conditionType := range []string{"Available", "Progressing", "Degraded"} {
		part := "none"
		if c := find(conditions, conditionType); c != nil {
			part = strings.TrimSpace(string(c.Status) + " " + c.Reason)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " / ")
}

func requireGuard(w *functiontest.World, want string) {
	w.Helper()
	require.Equal(w, want, states(guardStatus(w).Conditions), "the guard")
}

func requireEverywhere(w *functiontest.World, want string) {
	w.Helper()
	requireGuard(w, want)
	require.Equal(w, want, states(conditionsOf(operatorStatus(w))), "the ClusterOperator")
	require.Equal(w, want, states(conditionsOf(installStatus(w))), "the AntreaInstall")
}

// requireEvents takes the type and reason of each Event on a guard.
func requireEvents(w *functiontest.World, wanted ...string) (messages string) {
	w.Helper()
	var found []string
	for _, event := range functiontest.List(w, kube.Events) {
		if event.InvolvedObject.Kind == api.Resource.Name {
			found = append(found, event.Type+" "+event.Reason)
			messages += event.Message + "\n"
		}
	}
	require.ElementsMatch(w, wanted, found)
	return messages
}

// wrote is [functiontest.Outcome.Wrote] without the Events, whose names follow from UIDs.
func wrote(outcome functiontest.Outcome, writes ...string) functiontest.Outcome {
	for _, call := range outcome.Matching(functiontest.Call{Verb: "create", Resource: "events"}) {
		writes = append(writes, call.String())
	}
	return outcome.Wrote(writes...)
}

func asJSON(t testing.TB, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

var find = kube.FindCondition[api.Condition, string]
