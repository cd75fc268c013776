package workloadguard

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestTheStoredFormatHolds(t *testing.T) {
	golden, err := os.ReadFile("testdata/guard-v1alpha1.yaml")
	require.NoError(t, err)
	w := suite.NewWorld(t)
	w.Apply(string(golden))
	stored := functiontest.Get(w, api.Resource, "", antrea)

	d := admit(stored, nil, []string{system})
	stuck := sightingOf(t, kube.DaemonSets.Kind, `{metadata: {uid: 6f1c, generation: 4}, status: {
  observedGeneration: 4, desiredNumberScheduled: 3, currentNumberScheduled: 3, updatedNumberScheduled: 1,
  numberReady: 2, numberAvailable: 2, numberUnavailable: 1}}`)
	stuck.entry = d.entries[0]
	now := metav1.Date(2026, 1, 2, 0, 20, 0, 0, time.UTC)
	v := judge(stored, d, []sighting{stuck, {entry: d.entries[1]}}, now, 10*time.Minute)

	again := api.WorkloadGuard{
		TypeMeta: stored.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: stored.Name, Generation: stored.Generation},
		Spec: stored.Spec, Status: v.status(stored, find(stored.Status.Conditions, available), now),
	}
	require.YAMLEq(t, string(golden), asJSON(t, again))
}

func TestTheSecondStoredFormatHolds(t *testing.T) {
	golden, err := os.ReadFile("testdata/guard-v1alpha1-drift.yaml")
	require.NoError(t, err)
	var stored api.WorkloadGuard
	require.NoError(t, yaml.UnmarshalStrict(golden, &stored))
	d := admit(&stored, nil, []string{system})
	now := metav1.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	statusOf := func(g *api.WorkloadGuard, live string) api.Status {
		sightings := sightingsOf(g, d.entries)
		sightings[0].live = sightingOf(t, kube.Deployments.Kind, live).live
		return judge(g, d, sightings, now, 10*time.Minute).status(g, nil, now)
	}
	fresh := stored
	fresh.Status = api.Status{}
	written := statusOf(&fresh, `{metadata: {uid: 6f1c, generation: 4}, spec: {replicas: 3},
  status: {observedGeneration: 4, replicas: 4, updatedReplicas: 1, availableReplicas: 2, unavailableReplicas: 2}}`)
	migrated := stored.Status
	migrated.Drifts = storedDrifts(&stored)
	require.JSONEq(t, asJSON(t, migrated), asJSON(t, written))
	require.Contains(t, find(statusOf(&stored, "null").Conditions, degraded).Message, "onDrift is Hold")
}

func TestTheThirdStoredFormatHolds(t *testing.T) {
	golden, err := os.ReadFile("testdata/guard-v1alpha1-fields.yaml")
	require.NoError(t, err)
	w := suite.NewWorld(t)
	w.Apply(string(golden))
	stored := functiontest.Get(w, api.Resource, "", antrea)

	again := api.WorkloadGuard{TypeMeta: stored.TypeMeta, ObjectMeta: metav1.ObjectMeta{Name: antrea, Generation: 1}, Spec: stored.Spec}
	d := admit(&again, map[identity]string{identityOf(clusterOperators.Ref("", antrea)): "first"}, []string{system})
	sightings := sightingsOf(&again, d.entries)
	sightings[0].live = sightingOf(t, kube.Deployments.Kind, `{spec: {replicas: 3}, status: {replicas: 3, updatedReplicas: 3, availableReplicas: 3}}`).live
	now := metav1.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	again.Status = judge(&again, d, sightings, now, 10*time.Minute).status(&again, nil, now)
	require.YAMLEq(t, string(golden), asJSON(t, again))
	require.Equal(t, again.Status.Drifts, storedDrifts(stored))
	require.Equal(t, again.Status.Yields, storedYields(stored))

	// An earlier release changes the conditions, and leaves the fields as they are.
	stored.Status.Drifts, stored.Status.Yields = []api.Drift{{Message: "withdrawn"}}, []api.Yield{{Message: "withdrawn"}}
	require.Equal(t, again.Status.Drifts, storedDrifts(stored))
	require.Equal(t, again.Status.Yields, storedYields(stored))
	stored.Status.Yields = again.Status.Yields
	kube.FindCondition(stored.Status.Conditions, degraded).Message += "\nDeployment kube-system/other: already named by the older guard second"
	require.Len(t, storedYields(stored), 2)
	stored.Status.Conditions = nil
	require.Empty(t, storedDrifts(stored))
	require.Empty(t, storedYields(stored))
}

func TestHoldsAndYieldsOutlastACRDThatPrunesTheirFields(t *testing.T) {
	w := suite.NewWorld(t)
	prune := func() {
		for _, g := range functiontest.List(w, api.Resource) {
			w.MergePatch(api.Resource.Kind, "", g.Name, `{"status":{"drifts":null,"yields":null}}`, "status")
		}
	}
	upgraded(w, "")
	declare(w, noTargets, func(g *api.WorkloadGuard) { g.Name, g.Spec.Workloads = "newer", entries(w, controllerManifest()) })
	w.Sweep().Succeeded()
	prune()
	w.Sweep().Succeeded().WroteNothing()

	removeController(w)
	require.Empty(t, controllerEvent(w).Succeeded().Matching(functiontest.Call{Verb: "create", Resource: "deployments"}))
	prune()
	controllerEvent(w).Succeeded().WroteNothing()

	w.Remove(api.Resource.Kind, "", antrea)
	wrote(w.Event(function.Delete, api.Resource.Kind, "", antrea).Succeeded(), createController, "patch workloadguards/status newer")
}

// Until its manifests are applied again, a new image runs with the earlier CRD and RBAC.
func TestAnEarlierInstallNeedsNoNewFieldOrVerb(t *testing.T) {
	w := suite.NewWorld(t)
	guarded(w, noTargets)
	agentAt(w, 1, 2)
	agentEvent(w, function.Update).Succeeded()
	functiontest.EditStatus(w, api.Resource, "", antrea, func(g *api.WorkloadGuard) {
		g.Status.Conditions = g.Status.Conditions[:3]
		g.Status.Rollouts[0].Fingerprint = "v1:" + strings.Split(g.Status.Rollouts[0].Fingerprint, ":")[1]
	})
	w.Sweep().Succeeded().WroteNothing()
	for _, ungranted := range []functiontest.Call{
		{Verb: "list", Resource: "daemonsets"}, {Verb: "list", Resource: "deployments"}, {Resource: "events"},
	} {
		w.Refuse(ungranted, http.StatusForbidden)
	}
	w.Sweep().Succeeded().WroteNothing()
	guardEvent(w).Succeeded().WroteNothing()
	removeAgent(w)
	w.Sweep().Succeeded().Wrote(createAgent, patchGuard)
	w.Sweep().Succeeded().WroteNothing()

	var earlier struct {
		ObservedGeneration int64
		Conditions         []struct{ Type, Status, LastTransitionTime, Reason, Message string }
		Rollouts           []struct{ Kind, Namespace, Name, Fingerprint, LastChangeTime string }
	}
	require.NoError(t, yaml.UnmarshalStrict([]byte(asJSON(t, guardStatus(w))), &earlier), "the earlier CRD would prune a field")
}

func TestTheCRDRefusesWhatCannotWork(t *testing.T) {
	w := suite.NewWorld(t)
	for spec, field := range map[string]string{
		`{workloads: [{allowEmpty: true}]}`:                                              "spec.workloads[0].manifest",
		`{workloads: [{manifest: {apiVersion: apps/v1}}]}`:                               "spec.workloads[0].manifest.kind",
		`{onDrift: hold}`:                                                                "spec.onDrift",
		`{reportTo: {clusterOperator: a/status}}`:                                        "spec.reportTo.clusterOperator",
		`{reportTo: {antreaInstall: {name: antrea-install}}}`:                            "spec.reportTo.antreaInstall.namespace",
		`{reportTo: {antreaInstall: {namespace: a, name: ".."}}}`:                        "spec.reportTo.antreaInstall.name",
		`{version: ` + strings.Repeat("v", 129) + `}`:                                    "spec.version",
		`{workloads: [` + strings.Repeat(agentManifest()+",", api.MaxWorkloads+1) + `]}`: "spec.workloads",
	} {
		g := &api.WorkloadGuard{ObjectMeta: metav1.ObjectMeta{Name: antrea}}
		require.NoError(t, yaml.Unmarshal([]byte(spec), &g.Spec))
		_, err := api.Resource.Create(t.Context(), w.Client(), g, "")
		require.True(t, apierrors.IsInvalid(err), "%s: %v", field, err)
		require.ErrorContains(t, err, field)
	}
}
