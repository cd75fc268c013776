package adapter_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

// spy calls see with each request of the program, and fails the request with what it returns.
func (p *program) spy(see func(*http.Request) error) {
	p.config = rest.CopyConfig(p.config)
	p.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if err := see(request); err != nil {
				return nil, err
			}
			return next.RoundTrip(request)
		})
	})
}

// readAll reads in many ways, and says what it saw.
func readAll(ctx context.Context, reader client.Reader, namespaces []string) map[string]string {
	seen := map[string]string{}
	describe := func(object runtime.Object) string {
		o := object.(client.Object)
		return fmt.Sprint(o.GetObjectKind().GroupVersionKind().Kind, " ", client.ObjectKeyFromObject(o), " ", o.GetAnnotations())
	}
	list := func(name string, list client.ObjectList, options ...client.ListOption) {
		err := reader.List(ctx, list, options...)
		items, _ := meta.ExtractList(list)
		var lines []string
		for _, item := range items {
			lines = append(lines, describe(item))
		}
		slices.Sort(lines)
		seen["list "+name] = fmt.Sprint(lines, err != nil)
	}
	typeMeta := metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}
	list("typed", &corev1.SecretList{})
	list("metadata", &metav1.PartialObjectMetadataList{TypeMeta: typeMeta})
	list("unstructured", &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "SecretList"}})
	list("by label", &corev1.SecretList{}, client.MatchingLabels{"tier": "b"})
	list("by no label", &corev1.SecretList{}, client.MatchingLabelsSelector{Selector: labels.Nothing()})
	list("by index", &corev1.SecretList{}, client.MatchingFields{"initial": "b"})
	list("by no index", &corev1.SecretList{}, client.MatchingFields{"unknown": "b"})
	for _, namespace := range namespaces {
		list("in "+namespace, &corev1.SecretList{}, client.InNamespace(namespace))
		for _, name := range []string{"a", "b", "c", "hidden", "missing", "", "a/b"} {
			object := &corev1.Secret{}
			err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
			seen["get "+namespace+"/"+name] = fmt.Sprint(describe(object), err != nil, apierrors.IsNotFound(err))
		}
	}
	object := &corev1.Namespace{}
	err := reader.Get(ctx, client.ObjectKey{Namespace: "ignored", Name: namespaces[0]}, object)
	seen["cluster-scoped"] = fmt.Sprint(describe(object), err)
	return seen
}

// The real cache is the judge of what cache.Options mean.
func TestLiveReadsSeeWhatTheCacheWould(t *testing.T) {
	p := newProgram(t)
	namespaces := []string{p.name, p.name + "-second", p.name + "-outside"}
	for _, namespace := range namespaces {
		p.cluster.EnsureNamespace(t, namespace)
		for name, tier := range map[string]string{"a": "a", "b": "b", "c": "c", "hidden": "a"} {
			p.create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"tier": tier}}})
		}
	}
	selector := func(text string) labels.Selector {
		parsed, err := labels.Parse(text)
		require.NoError(t, err)
		return parsed
	}
	p.options.Cache = cache.Options{
		Scheme:            scheme,
		DefaultNamespaces: map[string]cache.Config{namespaces[0]: {}, namespaces[1]: {LabelSelector: selector("tier=c")}},
		ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {
			Label: selector("tier in (a,b)"),
			Namespaces: map[string]cache.Config{
				namespaces[0]: {FieldSelector: fields.OneTermNotEqualSelector("metadata.name", "hidden")},
				namespaces[1]: {LabelSelector: selector("tier!=a")},
			},
		}},
		DefaultTransform: func(object any) (any, error) {
			object.(client.Object).SetAnnotations(map[string]string{"transformed": "yes"})
			return object, nil
		},
	}
	initial := func(object client.Object) []string { return []string{object.GetName()[:1]} }

	informers, err := cache.New(p.config, p.options.Cache)
	require.NoError(t, err)
	require.NoError(t, informers.IndexField(t.Context(), &corev1.Secret{}, "initial", initial))
	var running errgroup.Group
	running.Go(func() error { return informers.Start(t.Context()) })
	t.Cleanup(func() { p.check(running.Wait()) })
	require.True(t, informers.WaitForCacheSync(t.Context()))
	want := readAll(t.Context(), informers, namespaces)
	require.Contains(t, want["list by index"], "Secret "+p.name+"/b map[transformed:yes]")

	var got map[string]string
	p.setup = func(mgr ctrl.Manager, _ *rest.Config) error {
		require.NoError(t, mgr.GetFieldIndexer().IndexField(t.Context(), &corev1.Secret{}, "initial", initial))
		got = readAll(t.Context(), mgr.GetCache(), namespaces)
		return ctrl.NewControllerManagedBy(mgr).For(&corev1.Secret{}).Complete(reconcile.Func(nil))
	}
	watches := p.describe().Watches
	assert.Equal(t, want, got)
	require.Len(t, watches, 2)
	assert.Equal(t, "["+namespaces[0]+"] tier in (a,b) metadata.name!=hidden",
		fmt.Sprint(watches[0].Namespaces, " ", watches[0].Selector, " ", watches[0].FieldSelector))
	assert.Equal(t, "tier!=a", watches[1].Selector)
}

func TestAnIndexThatTheServerKnowsIsSentAndAnotherIsReported(t *testing.T) {
	const many = 501
	p := newProgram(t)
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range many {
		secret := &corev1.Secret{ObjectMeta: p.meta(fmt.Sprint("s", i)), Data: map[string][]byte{"padding": make([]byte, 2200)}}
		creating.Go(func() error { return p.admin.Create(t.Context(), secret) })
	}
	require.NoError(t, creating.Wait())
	var queries []string
	p.spy(func(request *http.Request) error {
		if strings.HasSuffix(request.URL.Path, "/pods") {
			queries = append(queries, request.URL.Query().Get("fieldSelector"))
		}
		return nil
	})
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		name := func(object client.Object) []string { return []string{object.GetName()} }
		p.check(mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, "spec.nodeName", name))
		p.check(mgr.GetFieldIndexer().IndexField(ctx, &corev1.Secret{}, "name", name))
		var secrets corev1.SecretList
		p.check(mgr.GetClient().List(ctx, &secrets, client.MatchingFields{"name": "s99"}))
		assert.Len(t, secrets.Items, 1, "the last of them is on the second page")
		return mgr.GetClient().List(ctx, &corev1.PodList{}, client.MatchingFields{"spec.nodeName": "n1"})
	})
	text := notes(p.report("plan"))
	assert.Equal(t, []string{"spec.nodeName=n1"}, queries)
	assert.Contains(t, text, "reads too much: a list by the index name of secrets read 501 objects")
	assert.Regexp(t, `reads too much: reconciling configmap:\S+/start read 1\d\d\d KiB in 4 calls`, text)
}

func TestAMappingFunctionThatListsCostsASweepOneListAndHidesNoFailure(t *testing.T) {
	p := newOperator(t)
	// Together they are over the 1 MiB of an answer that a session keeps.
	for i := range 6 {
		p.patch(p.site(fmt.Sprint("blog", i), 0), fmt.Sprintf(`{"metadata": {"annotations": {"a": %q}}}`, strings.Repeat("x", 200<<10)))
	}
	p.report("sweep")
	for i := range 5 {
		p.configMap(fmt.Sprint("other", i))
	}
	var lists atomic.Int64
	var failing atomic.Bool
	p.spy(func(request *http.Request) error {
		if !strings.HasSuffix(request.URL.Path, "/sites") {
			return nil
		}
		lists.Add(1)
		if failing.Load() {
			return assert.AnError
		}
		return nil
	})
	s := p.serve()
	s.send(sources.Hint{Sweep: true})
	assert.EqualValues(t, 2, lists.Load(), "the sweep's own list, and the function's")
	failing.Store(true)
	assert.Contains(t, s.fails(p.update(p.configMap("pages")), http.StatusServiceUnavailable), "a read failed while the handlers ran")
}

func TestAPredicateThatTakesOnlyUpdatesGetsThem(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label, func(b *ctrl.Builder) {
		b.WithEventFilter(predicate.Funcs{
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: func(e event.UpdateEvent) bool {
				return e.ObjectOld.(*corev1.ConfigMap).Data["a"] != e.ObjectNew.(*corev1.ConfigMap).Data["a"]
			},
		})
	})
	s, object := p.serve(), p.configMap("a")
	p.patch(object, `{"data": {"a": "1"}}`)
	assert.Empty(t, s.send(hint(t, function.Add, object)).Changes)
	assert.Len(t, s.send(p.update(object)).Changes, 1)
}

func TestAPredicateThatNeedsTheSpecOfTheOldObjectCausesASweep(t *testing.T) {
	p := newProgram(t)
	scaled := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool {
			return *e.ObjectOld.(*appsv1.Deployment).Spec.Replicas != *e.ObjectNew.(*appsv1.Deployment).Spec.Replicas
		},
	}
	p.onConfigMaps(label, func(b *ctrl.Builder) {
		b.Watches(&appsv1.Deployment{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(scaled))
	})
	p.configMap("a")
	deployment := p.deployment("a")
	p.create(deployment)
	assert.Len(t, p.serve().send(p.update(deployment)).Changes, 1)
}

func TestAKeyThatAHandlerDelaysIsRunWhileTheProcessIsAwake(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label, func(b *ctrl.Builder) {
		b.Watches(&corev1.Secret{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q workqueue.TypedRateLimitingInterface[ctrl.Request]) {
				q.AddAfter(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(e.Object)}, 100*time.Millisecond)
			},
		})
	})
	object, secret := p.configMap("a"), &corev1.Secret{ObjectMeta: p.meta("a")}
	p.create(secret)
	dry, s := p.serve(), p.serve()
	dry.sender.URL += "/?dryRun=true"
	untouched, trigger := p.configMap("b"), &corev1.Secret{ObjectMeta: p.meta("b")}
	p.create(trigger)
	dry.send(hint(t, function.Add, trigger))
	// Each round takes as long as the dry run's key would have.
	for range 2 {
		p.patch(object, `{"metadata": {"labels": null}}`)
		s.send(hint(t, function.Add, secret))
		rig.Eventually(t, "the key has run", func() bool { return p.exists(object) && object.Labels["mark"] == "yes" })
	}
	require.True(t, p.exists(untouched))
	assert.Empty(t, untouched.Labels)
}

func TestAnEventThatNamesNoPossibleObjectIsFinal(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label)
	s := p.serve()
	s.fails(p.update(&corev1.ConfigMap{ObjectMeta: p.meta("../secrets/a")}), http.StatusUnprocessableEntity)
	assert.Empty(t, s.send(p.update(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "elsewhere", Name: "a"}})).Changes)
	assert.Nil(t, p.record().Lease, "an event that gives no key takes no lock")
}

func TestAHandlerThatNeedsTheSpecOfADeletedObjectCausesASweep(t *testing.T) {
	for name, nameIn := range map[string]func(*corev1.Pod) string{
		"it gives no name": func(pod *corev1.Pod) string { return pod.Spec.NodeName },
		"it panics":        func(pod *corev1.Pod) string { return pod.Spec.Containers[0].Name },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t)
			p.onConfigMaps(label, func(b *ctrl.Builder) {
				b.Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pod client.Object) []ctrl.Request {
					return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: p.name, Name: nameIn(pod.(*corev1.Pod))}}}
				}))
			})
			p.configMap("a")
			assert.Len(t, p.serve().send(hint(t, function.Delete, &corev1.Pod{ObjectMeta: p.meta("gone")})).Changes, 1)
		})
	}
}
