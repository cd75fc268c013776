package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// inEveryMode runs a story that must go the same way whether or not its writes are made.
func inEveryMode(t *testing.T, story func(*rig.World, *kube.Client)) {
	for _, mode := range []kube.Mode{kube.Apply, kube.Plan, kube.ServerDryRun} {
		t.Run(string(mode), func(t *testing.T) {
			w := newWorld(t)
			story(w, w.Admin.NewClient(mode))
		})
	}
}

func podNames(w *rig.World, client *kube.Client, query kube.Query) (names []string) {
	pods, err := kube.Pods.List(w.Context(), client, query)
	require.NoError(w, err)
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func addFinalizer(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Finalizers = append(pod.Finalizers, "example.com/"+name) }
}

func TestAWithheldWriteIsNotSeenByTheWritingClient(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		live := rig.Get(w, kube.Pods, namespace, "a")
		_, err := edited(w, kube.Pods, client.HoldUnless(false), live, kube.Edit{}, addFinalizer("held"))
		require.NoError(w, err)
		require.NoError(w, kube.Pods.Delete(w.Context(), client.HoldUnless(false), live, ""))
		_, err = kube.Pods.Create(w.Context(), client.HoldUnless(false), pod("held"), "")
		require.NoError(w, err)

		seen, err := kube.Pods.Get(w.Context(), client, namespace, "a")
		require.NoError(w, err)
		require.Equal(w, live, seen)
		require.Equal(w, []string{"a"}, podNames(w, client, kube.Query{}))
		require.Equal(w, []string{"a", "held"}, podNames(w, client.HoldUnless(false), kube.Query{}))
		require.Len(w, client.Changes(), 3)
	})
}

func TestAWithheldPatchDoesNotRideOnTheNext(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		held, err := edited(w, kube.Pods, client.HoldUnless(false), rig.Get(w, kube.Pods, namespace, "a"), kube.Edit{}, addFinalizer("held"))
		require.NoError(w, err)
		_, err = edited(w, kube.Pods, client, held, kube.Edit{}, addFinalizer("made"))
		require.NoError(w, err)
		seen, err := kube.Pods.Get(w.Context(), client, namespace, "a")
		require.NoError(w, err)
		require.Equal(w, []string{"example.com/made"}, seen.Finalizers)
	})
}

func TestGeneratedNamesDiffer(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		for range 2 {
			unnamed := pod("")
			unnamed.GenerateName = "web-"
			created, err := kube.Pods.Create(w.Context(), client, unnamed, "")
			require.NoError(w, err)
			require.Regexp(w, `^web-\w{5}$`, created.Name)
			seen, err := kube.Pods.Get(w.Context(), client, namespace, created.Name)
			require.NoError(w, err)
			require.NotNil(w, seen)
		}
		require.Len(w, podNames(w, client, kube.Query{}), 3)
	})
}

func TestCreatingWhatExistsFails(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		_, err := kube.Pods.Create(w.Context(), client, pod("a"), "")
		require.True(w, apierrors.IsAlreadyExists(err), err)
		require.Empty(w, client.Changes())
	})
}

func TestAPlanChecksANameWithTheRightsItHas(t *testing.T) {
	w := newWorld(t)
	for verb, seesIt := range map[string]bool{"list": true, "watch": false} {
		cluster, err := kube.Connect(w.Account(t, []function.Permission{{Kind: kube.Pods.Kind, Verbs: []string{verb}}}), 1)
		require.NoError(t, err)
		_, err = kube.Pods.Create(t.Context(), cluster.NewClient(kube.Plan), pod("a"), "")
		require.Equal(t, seesIt, apierrors.IsAlreadyExists(err), err)
		require.Equal(t, seesIt, err != nil, err)
	}
}

func TestWritingWhatWasDeletedFails(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		read := rig.Create(w, kube.ConfigMaps, configMap("c", nil))
		require.NoError(w, kube.ConfigMaps.Delete(w.Context(), client, read, ""))
		require.True(w, apierrors.IsNotFound(kube.ConfigMaps.Delete(w.Context(), client, read, "")))
		_, err := edited(w, kube.ConfigMaps, client, read, kube.Edit{}, func(c *corev1.ConfigMap) { c.Data = map[string]string{"a": "b"} })
		require.True(w, apierrors.IsNotFound(err), err)
		_, err = kube.ConfigMaps.Create(w.Context(), client, configMap("c", nil), "")
		require.NoError(w, err, "the name is free again")
	})
}

func TestListsFollowPatches(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		rig.Create(w, kube.Pods, labelled(pod("b"), map[string]string{"app": "db"}))
		rig.Create(w, kube.Pods, pod("c"))
		read, err := edited(w, kube.Pods, client, rig.Get(w, kube.Pods, namespace, "a"), kube.Edit{}, func(p *corev1.Pod) { p.Labels["app"] = "db" })
		require.NoError(w, err)
		require.Equal(w, []string{"a", "b"}, podNames(w, client, kube.Query{Labels: "app=db"}))
		require.Equal(w, []string{"c"}, podNames(w, client, kube.Query{Labels: "app=web"}))
		require.Empty(w, podNames(w, client, kube.Query{Labels: "app=db", Fields: kube.OnNode("n2")}))

		_, err = edited(w, kube.Pods, client, read, kube.Edit{Status: true}, func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })
		require.NoError(w, err)
		require.Equal(w, []string{"a"}, podNames(w, client, kube.Query{Fields: fields.OneTermEqualSelector("status.phase", "Failed")}))
		require.Equal(w, []string{"b", "c"}, podNames(w, client, kube.Query{Fields: fields.OneTermEqualSelector("status.phase", "Pending")}))
	})
}

func TestStatusChangesOnlyThroughItsSubresource(t *testing.T) {
	inEveryMode(t, func(w *rig.World, client *kube.Client) {
		patched, err := edited(w, kube.Pods, client, rig.Get(w, kube.Pods, namespace, "a"), kube.Edit{}, func(p *corev1.Pod) {
			p.Labels["app"], p.Status.Message = "db", "ignored"
		})
		require.NoError(w, err)
		require.Equal(w, []string{"db", ""}, []string{patched.Labels["app"], patched.Status.Message})
	})
}
