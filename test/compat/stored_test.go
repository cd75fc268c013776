package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const (
	manifestsFile = "manifests.yaml"
	objectsFile   = "objects.json"
	trunksFile    = "trunks.json"
	guardFile     = "guard.yaml"
	contentsFile  = "contents.txt"

	flowPod = "flowconfig-daemon-edge-1"
)

// storedKinds are in an order in which no object names the UID of a later one.
var storedKinds = []string{
	"nodes.v1.", "flowconfignodeagentdeployments.v1.flowconfig.intel.com", "podprobemarkers.v1alpha1.apps.kruise.io",
	"workloadguards.v1alpha1.lull.dev", "pods.v1.", "daemonsets.v1.apps", "nodepodprobes.v1alpha1.apps.kruise.io",
	"cninodes.v1alpha1.vpcresources.k8s.aws", "leases.v1.coordination.k8s.io", "configmaps.v1.",
}

// objects are those that a function reads or writes, and lull's records.
func (c *cluster) objects(t *testing.T) (all []*unstructured.Unstructured) {
	for _, kind := range storedKinds {
		resource, _ := schema.ParseResourceArg(kind)
		list, err := c.Applier.Dynamic.Resource(*resource).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err, kind)
		for _, object := range list.Items {
			if !isRecord(&object) || object.GetNamespace() == rig.Namespace {
				object.SetManagedFields(nil)
				all = append(all, &object)
			}
		}
	}
	return all
}

func isRecord(object *unstructured.Unstructured) bool {
	return object.GetKind() == kube.Leases.Name || object.GetKind() == kube.ConfigMaps.Name
}

func (b baseline) recorded(t *testing.T) (objects []*unstructured.Unstructured) {
	require.NoError(t, json.Unmarshal([]byte(read(t, b.path(objectsFile))), &objects))
	return objects
}

// restore makes the recorded objects again. The server gives each a new UID,
// which takes the old one's place in those that follow.
func (b baseline) restore(t *testing.T, c *cluster) {
	var uids []string
	for _, object := range slices.DeleteFunc(b.recorded(t), isRecord) {
		require.NoError(t, object.UnmarshalJSON([]byte(strings.NewReplacer(uids...).Replace(indented(t, object)))))
		object.SetResourceVersion("")
		client := c.Applier.Client(object)
		created, err := client.Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		require.NoError(t, err)
		uids = append(uids, string(object.GetUID()), string(created.GetUID()))
		if status, has := object.Object["status"]; has {
			created.Object["status"] = status
			_, err = client.UpdateStatus(t.Context(), created, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
			require.NoError(t, err)
		}
	}
	var trunks []ec2sim.Interface
	require.NoError(t, json.Unmarshal([]byte(read(t, b.path(trunksFile))), &trunks))
	for _, trunk := range trunks {
		c.ec2.Put(trunk)
	}
	b.restoreRecords(t, c)
}

// restoreRecords writes as a function does, so that a later apply of the
// manifests meets the same owners of fields as in a real upgrade.
func (b baseline) restoreRecords(t *testing.T, c *cluster) {
	for _, object := range b.recorded(t) {
		if !isRecord(object) {
			continue
		}
		client := c.Applier.Client(object)
		live, err := client.Get(t.Context(), object.GetName(), metav1.GetOptions{})
		require.NoError(t, err)
		object.SetUID(live.GetUID())
		object.SetResourceVersion(live.GetResourceVersion())
		_, err = client.Update(t.Context(), object, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
		require.NoError(t, err)
	}
}

// contents are what a program makes of the Leases and the dead letters, and what
// the installed CRD leaves of the guards.
func (c *cluster) contents(t *testing.T, p program) (found facts) {
	admin := c.asAdmin(t, p)
	found.addLeaves("status ", decoded(t, admin.Run("status", "-o", "json").Stdout))
	found.addLeaves("letters ", decoded(t, admin.Run("replay", "--list", "-o", "json").Exits(0).Stdout))
	for _, object := range c.objects(t) {
		if object.GetKind() == "WorkloadGuard" {
			found.addLeaves("guard "+object.GetName()+" spec", object.Object["spec"])
			found.addLeaves("guard "+object.GetName()+" status", object.Object["status"])
		}
	}
	// These follow from the clock and from Knative, not from what is stored.
	return found.without(found.matching(`^status .*\.(overdue|state) = `))
}

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// disturbances sweeps with each function, as its installed pod would, and lists
// each failure and each write but to a record.
func (c *cluster) disturbances(t *testing.T, p program, services ...string) (found facts) {
	before := c.versions(t)
	for _, name := range services {
		got := ping().send(t, c.serve(t, p, name))
		if got.status != http.StatusNoContent {
			found.add("%s answered %d: %s", name, got.status, got.body)
		}
	}
	after := c.versions(t)
	for _, changed := range slices.Concat(before.without(after), after.without(before)) {
		found.add("written: %s", changed)
	}
	return found
}

func (c *cluster) versions(t *testing.T) (found facts) {
	for _, object := range c.objects(t) {
		if !isRecord(object) {
			found.add("%s %s at %s", object.GetKind(), object.GetName(), object.GetResourceVersion())
		}
	}
	found.add("EC2 with %s", c.ec2.Snapshot())
	return found
}

// requireSourceWorks requires an event for each function from the installed source.
func (c *cluster) requireSourceWorks(t *testing.T, p program) {
	woken := map[string]*atomic.Bool{}
	for _, name := range c.services() {
		woken[name] = new(atomic.Bool)
	}
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if flag := woken[r.Header.Get("Ce-Lullfunction")]; flag != nil {
			flag.Store(true)
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer broker.Close()
	source := c.asPod(t, p, "ContainerSource", "lull-source", "K_SINK="+broker.URL).Start("source")
	defer source.End()
	// The source pings a function once it has listed all that the function watches.
	for name, flag := range woken {
		rig.Eventually(t, "the source wakes "+name, flag.Load)
	}
}

func (b baseline) checkCluster(t *testing.T) {
	c, p := newCluster(t), current(t)
	c.install(t, read(t, b.path(manifestsFile)))
	b.restore(t, c)

	// stage checks one step of an upgrade, and leaves the Leases as the release did.
	stage := func(t *testing.T) {
		now := c.contents(t, p)
		assertKept(t, b.lost(t, contentsFile, now), now)
		assert.Empty(t, c.disturbances(t, p, c.services()...))
		c.requireSourceWorks(t, p)
		exported, err := apply.Parse([]byte(read(t, b.path(guardFile))))
		require.NoError(t, err)
		_, err = c.Applier.DryRun(t.Context(), exported[0])
		require.NoError(t, err, "the guard that the release printed")
		// A sweep moves its own time and ends its cursor. All else must outlast it.
		now = c.contents(t, p)
		lost := b.lost(t, contentsFile, now)
		assertKept(t, lost.without(lost.matching(`\.(lastSweep|failingKeys\[\]) = `)), now)
		b.restoreRecords(t, c)
	}
	t.Run("stored data under the release's manifests", stage)
	t.Run("stored data under the new manifests", func(t *testing.T) {
		c.install(t, c.asAdmin(t, p).Run("manifests", "-f", b.path(installFile)).Exits(0).Stdout)
		stage(t)
	})
	t.Run("exit codes, output and HTTP", func(t *testing.T) { b.checkAnswers(t, c) })
	t.Run("data that no longer opens, and a needless write, are caught", func(t *testing.T) {
		b.restoreRecords(t, c)
		unread := fmt.Sprintf(`{"metadata":{"annotations":{"lull.dev/last-change":%q}}}`, `{"version":0}`)
		c.patch(t, kube.Leases.Kind, rig.Namespace, "lull-flowconfig", unread)
		assertCaught(t, b.lost(t, contentsFile, c.contents(t, p)), `flowconfig\]\.lastChange`)
		// To the function, this is how a new way to compute the fingerprint would look.
		c.patch(t, kube.Pods.Kind, "default", flowPod, `{"metadata":{"annotations":{"lull.dev/fingerprint":"other"}}}`)
		assertCaught(t, c.disturbances(t, p, "flowconfig"), `written: Pod `+flowPod)
	})
}

func (c *cluster) patch(t *testing.T, kind kube.Kind, namespace, name, patch string) {
	_, err := c.Dynamic(kind, namespace).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(t, err)
}
