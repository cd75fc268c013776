package compat_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/ownership"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const (
	manifestsFile = "manifests.yaml"
	objectsFile   = "objects.json"
	trunksFile    = "trunks.json"
)

// storedKinds are in an order in which only a status names the UID of a later object.
var storedKinds = []string{
	"namespaces.v1.", "nodes.v1.", "flowconfignodeagentdeployments.v1.flowconfig.intel.com", "podprobemarkers.v1alpha1.apps.kruise.io",
	"workloadguards.v1alpha1.lull.dev", "sites.v1.example.com", "pods.v1.", "daemonsets.v1.apps", "deployments.v1.apps", "services.v1.",
	"nodepodprobes.v1alpha1.apps.kruise.io", "cninodes.v1alpha1.vpcresources.k8s.aws", "leases.v1.coordination.k8s.io", "configmaps.v1.",
}

// objects are those that a function reads or writes, and lull's records.
func (c *cluster) objects(t *testing.T) (all []*unstructured.Unstructured) {
	for _, kind := range storedKinds {
		resource, _ := schema.ParseResourceArg(kind)
		if resource.Resource == "sites" && !slices.Contains(c.services(), site) {
			continue
		}
		list, err := c.Applier.Dynamic.Resource(*resource).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err, kind)
		for _, object := range list.Items {
			if !isGiven(&object) {
				all = append(all, &object)
			}
		}
	}
	return all
}

// isGiven reports an object of the API server's own, or of the manifests alone.
func isGiven(object *unstructured.Unstructured) bool {
	switch object.GetKind() {
	case kube.Namespaces.Name:
		return object.GetName() != unfinished
	case kube.Services.Name:
		return object.GetName() == "kubernetes"
	}
	return isRecord(object) && (object.GetNamespace() != rig.Namespace || strings.HasSuffix(object.GetName(), "-declaration"))
}

func isRecord(object *unstructured.Unstructured) bool {
	return object.GetKind() == kube.Leases.Name || object.GetKind() == kube.ConfigMaps.Name
}

// recording is a baseline with all its times moved on, as if the release had only
// just stopped. Timers, brakes and budgets are then still in force.
type recording struct {
	baseline
	restored time.Time
	age      time.Duration
}

const toTheSecond = "2006-01-02T15:04:05"

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// asOfNow takes the latest sweep for the end of the recording.
func (b baseline) asOfNow(t *testing.T) recording {
	sweeps := factsIn(read(t, b.path(contentsFile))).matching(`\.lastSweep = `)
	end, err := time.Parse(toTheSecond, slices.Max(timestamp.FindAllString(sweeps.String(), -1)))
	require.NoError(t, err)
	return recording{b, time.Now(), time.Since(end).Truncate(time.Second)}
}

func (r recording) read(t *testing.T, file string) string {
	return timestamp.ReplaceAllStringFunc(read(t, r.path(file)), func(text string) string {
		then, err := time.Parse(toTheSecond, text)
		require.NoError(t, err)
		if then.IsZero() {
			return text
		}
		return then.Add(r.age).Format(toTheSecond)
	})
}

func (r recording) objects(t *testing.T) (objects []*unstructured.Unstructured) {
	require.NoError(t, json.Unmarshal([]byte(r.read(t, objectsFile)), &objects))
	return objects
}

// restore makes the recorded objects again. The server gives each a new UID,
// which takes the old one's place in the others.
func (r recording) restore(t *testing.T, c *cluster) {
	var renames []string
	rename := func(object *unstructured.Unstructured) {
		require.NoError(t, object.UnmarshalJSON([]byte(strings.NewReplacer(renames...).Replace(indented(t, object)))))
	}
	objects := slices.DeleteFunc(r.objects(t), isRecord)
	for _, object := range objects {
		rename(object)
		object.SetResourceVersion("")
		created, err := c.Applier.Client(object).Create(t.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		require.NoError(t, err)
		renames = append(renames, string(object.GetUID()), string(created.GetUID()))
		if object.GetKind() == kube.DaemonSets.Name {
			renames = append(renames, clockDigests(t, object, object.GetUID()), clockDigests(t, object, created.GetUID()))
		}
		object.SetResourceVersion(created.GetResourceVersion())
	}
	for _, object := range objects {
		if _, has := object.Object["status"]; has {
			rename(object)
			_, err := c.Applier.Client(object).UpdateStatus(t.Context(), object, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
			require.NoError(t, err)
		}
	}
	var trunks []ec2sim.Interface
	require.NoError(t, json.Unmarshal([]byte(r.read(t, trunksFile)), &trunks))
	for _, trunk := range trunks {
		c.ec2.Put(trunk)
	}
	c.putRecords(t, r.objects(t))
	c.renames = strings.NewReplacer(renames...)
}

// clockDigests are the two hashes of a DaemonSet's UID in version 2 of the rollout clock.
func clockDigests(t *testing.T, object *unstructured.Unstructured, uid types.UID) string {
	var set appsv1.DaemonSet
	require.NoError(t, json.Unmarshal([]byte(indented(t, object)), &set))
	s := set.Status
	digest := sha256.Sum256(fmt.Appendln(nil, uid, set.Generation, s.ObservedGeneration, s.DesiredNumberScheduled, s.CurrentNumberScheduled,
		s.UpdatedNumberScheduled, s.NumberMisscheduled, s.NumberReady, s.NumberAvailable, s.NumberUnavailable, 0, 0, 0, 0, 0, 0))
	epoch := sha256.Sum256(fmt.Appendln(nil, uid, set.Generation, s.ObservedGeneration))
	return fmt.Sprintf("v2:%x:%x:", digest[:8], epoch[:4])
}

// putRecords writes as a function does, so that a later apply of the
// manifests meets the same owners of fields as in a real upgrade.
func (c *cluster) putRecords(t *testing.T, objects []*unstructured.Unstructured) {
	for _, object := range objects {
		if !isRecord(object) {
			continue
		}
		client := c.Applier.Client(object)
		live, err := client.Get(t.Context(), object.GetName(), metav1.GetOptions{})
		require.NoError(t, err)
		object.SetUID(live.GetUID())
		object.SetResourceVersion(live.GetResourceVersion())
		object.SetManagedFields(nil)
		_, err = client.Update(t.Context(), object, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
		require.NoError(t, err)
	}
}
