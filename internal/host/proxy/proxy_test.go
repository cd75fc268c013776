package proxy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/host/apicall"
	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { rig.Main(m) }

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

// scene has the ConfigMaps a, b and c in its past. Since then c has been deleted.
type scene struct {
	*testing.T
	*proxy.Proxy
	namespace, past string
	direct          typedv1.ConfigMapInterface
}

func newScene(t *testing.T) *scene {
	cluster := rig.Shared(t)
	s := &scene{T: t, namespace: strings.ToLower(t.Name())}
	cluster.EnsureNamespace(t, s.namespace)
	s.direct = s.client(cluster.Config)
	for _, name := range []string{"a", "b", "c"} {
		s.past = s.create(s.direct, metav1.ObjectMeta{Name: name}).ResourceVersion
	}
	require.NoError(t, s.direct.Delete(t.Context(), "c", metav1.DeleteOptions{}))
	now, err := s.direct.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	s.Proxy, err = proxy.Start(t.Context(), proxy.Options{
		Config: cluster.Config, Began: now.ResourceVersion,
		Past:    func(apicall.Selection) string { return s.past },
		Matters: func(schema.GroupResource) bool { return true },
	})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s *scene) client(config *rest.Config) typedv1.ConfigMapInterface {
	return kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(s.namespace)
}

func (s *scene) create(client typedv1.ConfigMapInterface, meta metav1.ObjectMeta) *corev1.ConfigMap {
	made, err := client.Create(s.Context(), &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
	require.NoError(s, err)
	return made
}

func (s *scene) seen() string {
	return s.Watched()[apicall.Selection{GroupVersionResource: configMaps, Namespace: s.namespace}]
}

func TestEachPageOfAFirstListIsInThePast(t *testing.T) {
	s := newScene(t)
	client := s.client(s.Config())
	first, err := client.List(t.Context(), metav1.ListOptions{ResourceVersion: "0", Limit: 2})
	require.NoError(t, err)
	second, err := client.List(t.Context(), metav1.ListOptions{Continue: first.Continue, Limit: 2})
	require.NoError(t, err)
	require.Len(t, second.Items, 1)
	require.Equal(t, []string{"c", s.past}, []string{second.Items[0].Name, second.ResourceVersion})

	live, err := client.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, live.Items, 2, "a reconcile's own list is of the present")
}

func TestHeldChangesFollowInEachEncoding(t *testing.T) {
	s := newScene(t)
	from := metav1.ListOptions{ResourceVersion: s.past}
	var watches []watch.Interface
	add := func(w watch.Interface, err error) {
		require.NoError(t, err)
		watches = append(watches, w)
	}
	for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		config := s.Config()
		config.ContentType = encoding
		add(s.client(config).Watch(t.Context(), from))
	}
	add(metadata.NewForConfigOrDie(s.Config()).Resource(configMaps).Namespace(s.namespace).Watch(t.Context(), from))
	require.Equal(t, s.past, s.seen())

	s.Flow()
	var version string
	for _, w := range watches {
		event := <-w.ResultChan()
		require.Equal(t, watch.Deleted, event.Type)
		version = event.Object.(metav1.Object).GetResourceVersion()
	}
	require.Equal(t, version, s.seen())
	require.True(t, s.WasUpdated(s.namespace+"/c"))

	s.Hold()
	direct, err := s.direct.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version})
	require.NoError(t, err)
	s.create(s.direct, metav1.ObjectMeta{Name: "d"})
	<-direct.ResultChan()
	require.Equal(t, version, s.seen(), "the source must resume before what was held")
	for _, w := range watches {
		w.Stop()
	}
	rig.Eventually(t, "the watch is forgotten", func() bool { return len(s.Watched()) == 0 })
}

func (s *scene) streamingList() error {
	_, err := s.client(s.Config()).Watch(s.Context(), metav1.ListOptions{
		SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	return err
}

func TestInformersThatStartTogetherAllFallBackOnAList(t *testing.T) {
	s := newScene(t)
	for i := range 2 {
		require.True(t, apierrors.IsBadRequest(s.streamingList()), "informer %d", i)
	}
}

func TestAClientThatOnlyTriesAgainGetsItsStreamingList(t *testing.T) {
	s := newScene(t)
	rig.Eventually(t, "it is served", func() bool { return s.streamingList() == nil })
}

func TestOnlyWritesThatChangeSomethingAreNoted(t *testing.T) {
	s := newScene(t)
	client := s.client(s.Config())
	made := s.create(client, metav1.ObjectMeta{GenerateName: "made-"})
	unchanged, err := client.Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	_, err = client.Update(t.Context(), unchanged, metav1.UpdateOptions{})
	require.NoError(t, err)
	_, err = client.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "dry"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	require.Error(t, client.Delete(t.Context(), "c", metav1.DeleteOptions{}))
	require.NoError(t, client.Delete(t.Context(), "b", metav1.DeleteOptions{}))
	require.Equal(t, []proxy.Write{
		{Verb: kube.Create, GroupVersionResource: configMaps, Namespace: s.namespace, Name: made.Name},
		{Verb: kube.Delete, GroupVersionResource: configMaps, Namespace: s.namespace, Name: "b"},
	}, s.TakeWrites())
}

func TestACallWithoutTheProxysTokenGetsNoneOfItsRights(t *testing.T) {
	s := newScene(t)
	for _, token := range []string{"", "guess"} {
		config := s.Config()
		config.BearerToken = token
		_, err := s.client(config).Get(t.Context(), "a", metav1.GetOptions{})
		require.True(t, apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err), "with %q: %v", token, err)
	}
}
