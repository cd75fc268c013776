package kube_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// widget knows only a part of its kind.
type widget struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Target   *part                 `json:"target,omitempty"`
		Selector *metav1.LabelSelector `json:"selector,omitempty"`
	} `json:"spec,omitzero"`
	Status *part `json:"status,omitempty"`
}

type part struct {
	Ours string `json:"ours,omitempty"`
}

var widgets = kube.Resource[widget]{Kind: kube.Kind{Group: "example.com", Version: "v1", Name: "Widget", Plural: "widgets", Custom: true}}

func createWidget(w *rig.World, fields string) *widget {
	w.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`)
	w.Apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, " + fields + "}")
	return rig.Get(w, widgets, "", "w")
}

func storedWidget(w *rig.World, field string) string {
	stored, err := w.Dynamic(widgets.Kind, "").Get(w.Context(), "w", metav1.GetOptions{})
	require.NoError(w, err)
	data, err := json.Marshal(stored.Object[field])
	require.NoError(w, err)
	return string(data)
}

// edited patches before to what edit makes of a copy.
func edited[T any](w *rig.World, r kube.Resource[T], c *kube.Client, before *T, how kube.Edit, edit func(*T)) (*T, error) {
	after := new(T)
	data, err := json.Marshal(before)
	require.NoError(w, err)
	require.NoError(w, json.Unmarshal(data, after))
	edit(after)
	return r.Patch(w.Context(), c, before, after, how)
}

func TestClearingKnownFieldsSparesTheOthers(t *testing.T) {
	w := newWorld(t)
	read := createWidget(w, "spec: {target: {ours: a, theirs: b}, other: c}, status: {ours: a, theirs: b}")
	read, err := edited(w, widgets, w.Client(), read, kube.Edit{Status: true}, func(x *widget) { x.Status = nil })
	require.NoError(t, err)
	require.JSONEq(t, `{"theirs":"b"}`, storedWidget(w, "status"))
	read, err = edited(w, widgets, w.Client(), read, kube.Edit{}, func(x *widget) { x.Spec.Target = nil })
	require.NoError(t, err)
	require.JSONEq(t, `{"target":{"theirs":"b"},"other":"c"}`, storedWidget(w, "spec"))

	again := w.Client()
	_, err = edited(w, widgets, again, read, kube.Edit{}, func(x *widget) { x.Spec.Target = nil })
	require.NoError(t, err)
	require.Empty(t, again.Changes(), "nothing of ours is left to remove")
}

func TestClearingAWholeObjectLeavesNoEmptyOne(t *testing.T) {
	w := newWorld(t)
	read := createWidget(w, "spec: {target: {ours: a}, selector: {matchLabels: {a: b}}, other: c}")
	_, err := edited(w, widgets, w.Client(), read, kube.Edit{}, func(x *widget) { x.Spec.Target, x.Spec.Selector = nil, nil })
	require.NoError(t, err)
	require.JSONEq(t, `{"other":"c"}`, storedWidget(w, "spec"), "an empty selector would select everything")
}

func TestAFieldAddedDuringARemovalIsSpared(t *testing.T) {
	w := newWorld(t)
	clearTarget := func(x *widget) { x.Spec.Target = nil }
	read := createWidget(w, "spec: {target: {ours: a}, other: c}")
	rival := sync.OnceFunc(func() { w.MergePatch(widgets.Kind, "", "w", `{"spec":{"target":{"theirs":"b"}}}`) })
	racing := through(w, 1, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodPatch {
			rival()
		}
		return next.RoundTrip(r)
	})
	_, err := edited(w, widgets, racing, read, kube.Edit{AnyVersion: true}, clearTarget)
	require.NoError(t, err)
	require.JSONEq(t, `{"target":{"theirs":"b"},"other":"c"}`, storedWidget(w, "spec"))

	w.MergePatch(widgets.Kind, "", "w", `{"spec":{"target":{"ours":"a","theirs":null}}}`)
	_, err = edited(w, widgets, w.Client(), read, kube.Edit{AnyVersion: true}, clearTarget)
	require.NoError(t, err)
	require.JSONEq(t, `{"other":"c"}`, storedWidget(w, "spec"), "an empty target may lack required fields")
}

func TestRemovingTheLastKeySparesNewOnes(t *testing.T) {
	w := newWorld(t)
	for _, strategic := range []bool{false, true} {
		name := fmt.Sprint("strategic-", strategic)
		read := rig.Create(w, kube.ConfigMaps, configMap(name, map[string]string{"ours": "a"}))
		w.MergePatch(kube.ConfigMaps.Kind, namespace, name, `{"data":{"theirs":"b"}}`)
		how := kube.Edit{AnyVersion: true, Strategic: strategic}
		patched, err := edited(w, kube.ConfigMaps, w.Client(), read, how, func(c *corev1.ConfigMap) { c.Data = nil })
		require.NoError(t, err)
		require.Equal(t, map[string]string{"theirs": "b"}, patched.Data)
	}
}

func configMap(name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data}
}

func TestStrategicPatchRemovesFinalizersAndOwners(t *testing.T) {
	w := newWorld(t)
	owned := pod("owned")
	owned.Finalizers = []string{"example.com/a", "example.com/b"}
	owned.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Node", Name: "a", UID: "a"}, {APIVersion: "v1", Kind: "Node", Name: "b", UID: "b"},
	}
	how := kube.Edit{Strategic: true, AnyVersion: true}
	read, err := edited(w, kube.Pods, w.Client(), rig.Create(w, kube.Pods, owned), how, func(p *corev1.Pod) {
		p.Finalizers, p.OwnerReferences = p.Finalizers[1:], p.OwnerReferences[1:]
	})
	require.NoError(t, err)
	require.Equal(t, owned.Finalizers[1:], read.Finalizers)
	require.Equal(t, owned.OwnerReferences[1:], read.OwnerReferences)

	w.MergePatch(kube.Pods.Kind, namespace, "owned", `{"metadata":{"finalizers":["example.com/b","example.com/rival"]}}`)
	read, err = edited(w, kube.Pods, w.Client(), read, how, func(p *corev1.Pod) { p.Finalizers, p.OwnerReferences = nil, nil })
	require.NoError(t, err)
	require.Equal(t, []string{"example.com/rival"}, read.Finalizers)
	require.Empty(t, read.OwnerReferences)
}

func TestStatusOfAnyVersionSparesASuccessor(t *testing.T) {
	w := newWorld(t)
	read := createWidget(w, "spec: {}")
	how := kube.Edit{Status: true, AnyVersion: true}
	w.MergePatch(widgets.Kind, "", "w", `{"status":{"theirs":"b"}}`, "status")
	_, err := edited(w, widgets, w.Client(), read, how, func(x *widget) { x.Status = &part{Ours: "a"} })
	require.NoError(t, err, "another writer must not make it fail")
	require.JSONEq(t, `{"ours":"a","theirs":"b"}`, storedWidget(w, "status"))

	w.Remove(widgets.Kind, "", "w")
	createWidget(w, "spec: {}")
	_, err = edited(w, widgets, w.Client(), read, how, func(x *widget) { x.Status = &part{Ours: "stale"} })
	require.Equal(t, "null", storedWidget(w, "status"))
	require.True(t, apierrors.IsNotFound(err), err)
}

func TestDeletingAJobDoesNotOrphanItsPods(t *testing.T) {
	w := newWorld(t)
	jobs := kube.Resource[batchv1.Job]{Kind: kube.Kind{Group: "batch", Version: "v1", Name: "Job", Plural: "jobs", Namespaced: true}}
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "job"}}
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: pod("").Spec.Containers}
	require.NoError(t, jobs.Delete(t.Context(), w.Client(), rig.Create(w, jobs, job), ""))
	require.Nil(t, rig.Get(w, jobs, namespace, "job"), "it waits, with the finalizer orphan, for its pods to be let go")
}

func TestUnusualNamesReachTheirObjects(t *testing.T) {
	w := newWorld(t)
	roles := kube.Resource[rbacv1.Role]{Kind: kube.Kind{Group: rbacv1.GroupName, Version: "v1", Name: "Role", Plural: "roles", Namespaced: true}}
	for _, name := range []string{"system:node", "2001:db8::1", "A b?c=d,e#f", "é"} {
		rig.Create(w, roles, &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
		role := rig.Edit(w, roles, namespace, name, func(role *rbacv1.Role) { role.Labels = map[string]string{"a": "b"} })
		require.Equal(t, name, role.Name)
		require.NoError(t, roles.Delete(t.Context(), w.Client(), role, ""))
	}
}

func TestANullIsNoDifferenceFromAnAbsentField(t *testing.T) {
	w := newWorld(t)
	client, pods := w.Client(), kube.Resource[unstructured.Unstructured]{Kind: kube.Pods.Kind}
	before, err := pods.Get(t.Context(), client, namespace, "a")
	require.NoError(t, err)
	after := before.DeepCopy()
	require.NoError(t, unstructured.SetNestedField(after.Object, nil, "spec", "activeDeadlineSeconds"))
	_, err = pods.Patch(t.Context(), client, before, after, kube.Edit{})
	require.NoError(t, err)
	require.Empty(t, client.Changes())
}

func TestAJoinedFaultSurvivesIgnoreNotFound(t *testing.T) {
	gone := fmt.Errorf("patch: %w", apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, "a"))
	broken := apierrors.NewInternalError(errors.New("etcd"))
	for _, err := range []error{
		errors.Join(gone, broken), function.Join(broken, gone), fmt.Errorf("sweep: %w", function.Join(gone, errors.Join(gone, broken))),
	} {
		require.True(t, failure.IsTransient(err), err)
		rest := kube.IgnoreNotFound(err)
		require.ErrorIs(t, rest, broken)
		require.False(t, apierrors.IsNotFound(rest), rest)
	}
	require.NoError(t, kube.IgnoreNotFound(fmt.Errorf("sweep: %w", errors.Join(gone, gone))))
}
