package adapter_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"lull.dev/lull/shared/function"
)

func TestWhatKubebuildersMainAddsIsAccepted(t *testing.T) {
	p := newProgram(t)
	p.options.WebhookServer = webhook.NewServer(webhook.Options{})
	p.onConfigMaps(label)
	p.also(func(mgr ctrl.Manager) error {
		return errors.Join(
			mgr.Add(&certwatcher.CertWatcher{}),
			mgr.AddHealthzCheck("healthz", healthz.Ping),
			mgr.AddReadyzCheck("readyz", mgr.GetWebhookServer().StartedChecker()),
			mgr.AddMetricsServerExtraHandler("/more", http.NotFoundHandler()),
		)
	})
	p.configMap("a")
	assert.Len(t, p.plan().Changes, 1)
}

func TestAClusterScopedOwnerHearsOfItsChildrenInEveryForm(t *testing.T) {
	p := newProgram(t)
	children := func() []client.Object {
		untyped := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
		untyped.SetNamespace(p.name)
		untyped.SetName("untyped")
		return []client.Object{untyped, &corev1.Secret{ObjectMeta: p.meta("partial")}, &corev1.ServiceAccount{ObjectMeta: p.meta("raw")}}
	}
	p.setup = func(mgr ctrl.Manager, _ *rest.Config) error {
		c := mgr.GetClient()
		own := func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
			owner := &corev1.Namespace{}
			p.check(c.Get(ctx, request.NamespacedName, owner))
			for _, child := range children() {
				_, err := controllerutil.CreateOrPatch(ctx, c, child, func() error { return ctrl.SetControllerReference(owner, child, scheme) })
				p.check(err)
			}
			return ctrl.Result{}, nil
		}
		isOurs := predicate.NewPredicateFuncs(func(object client.Object) bool { return object.GetName() == p.name })
		toOwner := handler.EnqueueRequestForOwner(scheme, mgr.GetRESTMapper(), &corev1.Namespace{})
		return ctrl.NewControllerManagedBy(mgr).For(&corev1.Namespace{}, builder.WithPredicates(isOurs)).
			Owns(children()[0]).
			Owns(&corev1.Secret{}, builder.OnlyMetadata).
			WatchesRawSource(source.Kind[client.Object](mgr.GetCache(), &corev1.ServiceAccount{}, toOwner)).
			Complete(reconcile.Func(own))
	}
	assert.Equal(t, []string{"create ConfigMap untyped", "create Secret partial", "create ServiceAccount raw"}, p.planThenApply())
	s := p.serve()
	for _, child := range children() {
		require.True(t, p.exists(child))
		require.NoError(t, p.admin.Delete(t.Context(), child))
		assert.Len(t, s.send(hint(t, function.Delete, child)).Changes, 1, child.GetName())
	}
}

func TestAPlanServesRetriesAndPagedLists(t *testing.T) {
	p := newProgram(t)
	stale := p.configMap("a")
	p.patch(stale.DeepCopy(), `{"data": {"a": "1"}}`)
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		c, object := mgr.GetClient(), stale.DeepCopy()
		p.check(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			_, err := label(ctx, c, object)
			p.check(c.Get(ctx, client.ObjectKeyFromObject(object), object))
			return err
		}))
		p.check(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: p.meta("b")}))
		var names []string
		for next, more := "", true; more; more = next != "" {
			var page corev1.ConfigMapList
			p.check(mgr.GetAPIReader().List(ctx, &page, client.InNamespace(p.name), client.Limit(1), client.Continue(next)))
			for _, item := range page.Items {
				names = append(names, item.Name)
			}
			next = page.Continue
		}
		assert.ElementsMatch(t, []string{"a", "b", "start"}, names)
		return nil
	})
	assert.Equal(t, []string{"patch ConfigMap a", "create ConfigMap b", "patch ConfigMap start"}, p.planThenApply())
}

// An extension may list only the subresources of a resource, and a program may
// lend its credentials to a service that has no discovery at all.
func TestAWriteThatDiscoveryDoesNotListIsStillSent(t *testing.T) {
	p := newProgram(t)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /api/v1/query", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "answered") })
	service := httptest.NewServer(routes)
	defer service.Close()
	var answer []byte
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, service.URL+"/api/v1/query", http.NoBody)
		p.check(err)
		response, err := mgr.GetHTTPClient().Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
		return err
	})
	p.report("plan")
	assert.NotEqual(t, "answered", string(answer))
	p.report("sweep")
	assert.Equal(t, "answered", string(answer))
}

func TestAProxyMayServeTheClusterUnderAPathThatBeginsWithAPI(t *testing.T) {
	const prefix = "/api/clusters/1"
	p := newProgram(t)
	server, err := url.Parse(p.config.Host)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.Transport, err = rest.TransportFor(p.config)
	require.NoError(t, err)
	proxy := httptest.NewServer(http.StripPrefix(prefix, forward))
	defer proxy.Close()
	p.config = &rest.Config{Host: proxy.URL + prefix}
	p.onConfigMaps(label)
	p.configMap("a")
	assert.Equal(t, []string{"patch ConfigMap a"}, writes(p.report("plan")))
}
