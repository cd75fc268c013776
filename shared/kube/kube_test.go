package kube_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

const namespace = "kube"

func newWorld(t *testing.T) *rig.World {
	idle := function.Declare("idle", "", func(struct{}) function.Spec { return function.Spec{} })
	w := rig.NewWorld(t, idle, nil)
	rig.Create(w, kube.Pods, pod("a"))
	return w
}

func pod(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "main", Image: "web"}}},
	}
}

func labelled(pod *corev1.Pod, labels map[string]string) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Labels = labels
	return pod
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func through(w *rig.World, concurrency int, intercept func(*http.Request, http.RoundTripper) (*http.Response, error)) *kube.Client {
	config := rest.CopyConfig(w.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) { return intercept(r, next) })
	})
	cluster, err := kube.Connect(config, concurrency)
	require.NoError(w, err)
	return cluster.NewClient(kube.Apply)
}

func TestListIsWholeOrFails(t *testing.T) {
	w := newWorld(t)
	rig.Create(w, kube.Pods, pod("b"))
	rig.Create(w, kube.Pods, pod("c"))
	expired := false
	client := through(w, 1, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		require.False(t, r.URL.Query().Has("resourceVersion"))
		if expired && r.URL.Query().Has("continue") {
			return rig.Refusal(rig.Call{}, http.StatusGone), nil
		}
		return next.RoundTrip(r)
	})
	query := kube.Query{Namespace: namespace, PageSize: 2}
	pods, err := kube.Pods.List(t.Context(), client, query)
	require.NoError(t, err)
	require.Len(t, pods, 3)

	expired = true
	pods, err = kube.Pods.List(t.Context(), client, query)
	require.True(t, failure.IsTransient(err), err)
	require.Nil(t, pods)
}

func TestMissingKindIsNotAMissingObject(t *testing.T) {
	w := newWorld(t)
	for _, group := range []string{"absent.example.com", "apps"} {
		absent := kube.Resource[metav1.PartialObjectMetadata]{Kind: kube.Kind{Group: group, Version: "v1", Name: "Widget", Plural: "widgets"}}
		_, err := absent.Get(t.Context(), w.Client(), "", "w")
		require.True(t, kube.IsMissingKind(err), err)
		require.False(t, apierrors.IsNotFound(err))
		require.ErrorContains(t, err, "widgets."+group)
	}
	require.Nil(t, rig.Get(w, kube.Pods, namespace, "gone"))
}

func TestWritesCarryPreconditions(t *testing.T) {
	w := newWorld(t)
	read := rig.Get(w, kube.Pods, namespace, "a")
	rig.Edit(w, kube.Pods, namespace, "a", func(pod *corev1.Pod) { pod.Labels["rival"] = "yes" })

	_, err := kube.Pods.Patch(t.Context(), w.Client(), read, labelled(read, nil), kube.Edit{})
	require.True(t, apierrors.IsConflict(err), err)
	require.True(t, apierrors.IsConflict(kube.Pods.Delete(t.Context(), w.Client(), read, "")))

	patched, err := kube.Pods.Patch(t.Context(), w.Client(), read, labelled(read, nil), kube.Edit{AnyVersion: true})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"rival": "yes"}, patched.Labels, "removing our last label must spare the rival's")

	w.Remove(kube.Pods.Kind, namespace, "a")
	rig.Create(w, kube.Pods, pod("a"))
	_, err = kube.Pods.Patch(t.Context(), w.Client(), read, labelled(read, nil), kube.Edit{AnyVersion: true})
	require.True(t, apierrors.IsNotFound(err), err)
}

func TestNoDifferenceSendsNothing(t *testing.T) {
	w := newWorld(t)
	read := rig.Get(w, kube.Pods, namespace, "a")
	same := read.DeepCopy()
	same.Annotations = map[string]string{}
	client := through(w, 1, func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, http.ErrNotSupported })
	_, err := kube.Pods.Patch(t.Context(), client, read, same, kube.Edit{})
	require.NoError(t, err)
	require.Empty(t, client.Changes())
}

func TestPlanSeesItsOwnWritesAndMakesNone(t *testing.T) {
	for _, mode := range []kube.Mode{kube.Plan, kube.ServerDryRun} {
		t.Run(string(mode), func(t *testing.T) {
			w, ctx := newWorld(t), t.Context()
			unbound := pod("unbound")
			unbound.Spec.NodeName = ""
			unbound = rig.Create(w, kube.Pods, unbound)
			bound := rig.Create(w, kube.Pods, pod("bound"))
			before := rig.List(w, kube.Pods)
			plan := w.Admin.NewClient(mode)

			meta := rig.Get(w, kube.Pods.Metadata(), namespace, "a")
			relabelled := meta.DeepCopy()
			relabelled.Labels["app"] = "db"
			_, err := kube.Pods.Metadata().Patch(ctx, plan, meta, relabelled, kube.Edit{})
			require.NoError(t, err)
			_, err = kube.Pods.Create(ctx, plan, pod("new"), "")
			require.NoError(t, err)
			require.NoError(t, kube.Pods.Delete(ctx, plan, unbound, ""))
			require.NoError(t, kube.Pods.Delete(ctx, plan, bound, ""))

			seen, err := kube.Pods.Get(ctx, plan, namespace, "a")
			require.NoError(t, err)
			require.Equal(t, "db", seen.Labels["app"])
			require.Equal(t, "n1", seen.Spec.NodeName, "a field that the writer did not read")
			listed, err := kube.Pods.List(ctx, plan, kube.Query{Labels: "app=web"})
			require.NoError(t, err)
			terminating := map[string]bool{}
			for _, pod := range listed {
				terminating[pod.Name] = pod.DeletionTimestamp != nil
			}
			require.Equal(t, map[string]bool{"bound": true, "new": false}, terminating)
			elsewhere, err := kube.Pods.List(ctx, plan, kube.Query{Fields: kube.OnNode("n2")})
			require.NoError(t, err)
			require.Empty(t, elsewhere)

			require.Len(t, plan.Changes(), 4)
			require.Equal(t, before, rig.List(w, kube.Pods))
		})
	}
}

func TestServerDryRunMeetsValidation(t *testing.T) {
	w := newWorld(t)
	invalid := pod("invalid")
	invalid.Spec.Containers = nil
	_, err := kube.Pods.Create(t.Context(), w.Admin.NewClient(kube.Plan), invalid, "")
	require.NoError(t, err)
	_, err = kube.Pods.Create(t.Context(), w.Admin.NewClient(kube.ServerDryRun), invalid, "")
	require.True(t, apierrors.IsInvalid(err), err)
}

func TestChangesAndErrorsHoldNoSecret(t *testing.T) {
	w := newWorld(t)
	secretive := pod("secretive")
	secretive.Annotations = map[string]string{"example.com/api-token": "hunter2"}
	secretive.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "DSN", Value: "hunter2"}}
	secretive.Spec.Containers[0].Args = []string{"--password=hunter2", "--token", "hunter2", "postgres://me:hunter2@db"}
	client := w.Client()
	created, err := kube.Pods.Create(t.Context(), client, secretive, "")
	require.NoError(t, err)
	require.Equal(t, "hunter2", created.Spec.Containers[0].Env[0].Value)
	shown := fmt.Sprintf("%s", client.Changes()[0].Fields)
	require.NotContains(t, shown, "hunter2")
	require.Contains(t, shown, `env[name=DSN].value  "***"`)

	// The server answers this edit with a diff of the whole spec.
	edited := created.DeepCopy()
	edited.Spec.Containers[0].Env[0].Value = "hunter3"
	_, err = kube.Pods.Patch(t.Context(), client, created, edited, kube.Edit{})
	require.True(t, apierrors.IsInvalid(err), err)
	require.NotContains(t, err.Error(), "hunter")
}

func TestCallsInFlightAreBounded(t *testing.T) {
	const limit = 3
	w := newWorld(t)
	var mu sync.Mutex
	inFlight, peak, full := 0, 0, make(chan struct{})
	release := sync.OnceFunc(func() { close(full) })
	client := through(w, limit, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		mu.Lock()
		inFlight++
		peak = max(peak, inFlight)
		if peak == limit {
			release()
		}
		mu.Unlock()
		defer func() {
			mu.Lock()
			defer mu.Unlock()
			inFlight--
		}()
		<-full
		return next.RoundTrip(r)
	})
	require.NoError(t, function.TryAll(t.Context(), make([]int, 40), func(int) error {
		_, err := kube.Pods.Get(t.Context(), client, namespace, "a")
		return err
	}))
	require.Equal(t, limit, peak)
}
