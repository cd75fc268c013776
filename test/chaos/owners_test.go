package chaos_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// manyPods is the most that Kubernetes supports.
const manyPods = 150_000

// ownedPod has the labels that Helm and its controller would give it. Each owner has so many pods.
func ownedPod(n, perOwner int) metav1.PartialObjectMetadata {
	owner := fmt.Sprintf("orders-database-%d", n/perOwner)
	name := fmt.Sprintf("%s-%d", owner, n%perOwner)
	return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: shop, Name: name, UID: types.UID(name),
		Labels: map[string]string{
			"app.kubernetes.io/name": "postgresql", "app.kubernetes.io/instance": owner, "app.kubernetes.io/managed-by": "Helm",
			"controller-revision-hash": owner + "-7d9c6b5f48", "apps.kubernetes.io/pod-index": strconv.Itoa(n % perOwner),
			"statefulset.kubernetes.io/pod-name": name,
		},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: "StatefulSet", Name: owner, UID: types.UID(fmt.Sprintf("%036d", n/perOwner)),
			Controller: new(true), BlockOwnerDeletion: new(true),
		}},
	}}
}

// withManyPods is the API server, but for its lists of pods. To create them would take minutes.
func (f fleet) withManyPods(t *testing.T, perOwner int) string {
	target, err := url.Parse(f.Config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(f.Config)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/api/v1/pods":
			proxy.ServeHTTP(w, r)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			next, _ := strconv.Atoi(r.URL.Query().Get("continue")) // The first page has none.
			limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
			page := metav1.PartialObjectMetadataList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}
			for ; next < manyPods && len(page.Items) < limit; next++ {
				page.Items = append(page.Items, ownedPod(next, perOwner))
			}
			if next < manyPods {
				page.Continue = strconv.Itoa(next)
			}
			assert.NoError(t, json.NewEncoder(w).Encode(page))
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(path, &rest.Config{Host: server.URL}))
	return path
}

func (f fleet) watchesManyPodsByOwner(t *testing.T) {
	const namespace = "owners"
	f.EnsureNamespace(t, namespace)
	declared, err := declaration.Declaration{
		Name: "sets", Mode: kube.Apply, Source: declaration.Quiet, SweepEvery: time.Hour,
		Watches: []function.Watch{{
			Kind: kube.Pods.Kind, OwnedBy: kube.Kind{Group: "apps", Name: "StatefulSet"},
			On: []function.Action{function.Delete}, Fields: []string{"metadata.deletionTimestamp"},
		}},
	}.ConfigMap(namespace)
	require.NoError(t, err)
	_, err = kube.ConfigMaps.Create(t.Context(), f.Client(), declared, "")
	require.NoError(t, err)

	for _, perOwner := range []int{50, 1} {
		t.Run(fmt.Sprint(perOwner, " to an owner"), func(t *testing.T) {
			var pinged atomic.Bool
			sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pinged.Store(true) }))
			t.Cleanup(sink.Close)
			source := lulltest.CLI{T: t, Env: []string{
				"KUBECONFIG=" + f.withManyPods(t, perOwner), "K_SINK=" + sink.URL, "LISTEN_ADDRESS=127.0.0.1:0",
				"LULL_FUNCTION=" + declaration.Declared, "LULL_NAMESPACE=" + namespace,
			}}.Start("source")
			rig.Eventually(t, "the list has ended", pinged.Load)
			// The limit is 128 MiB.
			requireUnder(t, source, 100)
		})
	}
}
