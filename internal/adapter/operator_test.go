package adapter_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	webv1 "lull.dev/lull/internal/test/operator/api/v1"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

func (p *program) site(name string, crawlers int) *webv1.Site {
	p.Helper()
	site := &webv1.Site{ObjectMeta: p.meta(name), Spec: webv1.SiteSpec{Image: "nginx:1", Content: "pages", Crawlers: crawlers}}
	p.create(site)
	return site
}

func (p *program) pods() []corev1.Pod {
	p.Helper()
	var pods corev1.PodList
	require.NoError(p, p.admin.List(p.Context(), &pods, client.InNamespace(p.name)))
	return pods.Items
}

// isPublished holds once both controllers have nothing left to do for a Site with one crawler.
func (p *program) isPublished(site *webv1.Site) bool {
	pods := p.pods()
	return p.exists(site) && site.Status.ObservedGeneration == site.Generation && len(pods) == 1 && len(pods[0].Annotations) == 1
}

// planThenApply requires that a plan names the fields that a sweep then writes, and that nothing remains.
func (p *program) planThenApply() []string {
	p.Helper()
	planned := p.plan()
	require.ElementsMatch(p, paths(planned), paths(p.report("sweep")))
	require.Empty(p, paths(p.plan()))
	require.Empty(p, paths(p.report("sweep")))
	return writes(planned)
}

func TestAPlanNamesWhatAnApplyThenWrites(t *testing.T) {
	p := newOperator(t)
	site := p.site("blog", 2)
	assert.Equal(t, []string{
		"create Deployment blog", "create Pod blog-crawler-*", "patch Pod blog-crawler-*", "create Pod blog-crawler-*", "patch Pod blog-crawler-*",
		"create Secret blog", "create Service blog", "patch Site blog", "patch Site/status blog", "patch Site/status blog",
	}, p.planThenApply())

	p.patch(site, `{"spec": {"image": "nginx:2", "crawlers": 1}}`)
	p.patch(&corev1.Service{ObjectMeta: p.meta("blog")}, `{"spec": {"selector": {"web.example.com/site": "other"}}}`)
	assert.Equal(t, []string{"patch Deployment blog", "delete Pod blog-crawler-*", "patch Service blog", "patch Site/status blog"},
		p.planThenApply())

	require.NoError(t, p.admin.Delete(t.Context(), site))
	assert.Equal(t, []string{"delete Pod blog-crawler-*", "patch Site blog"}, p.planThenApply())
	assert.False(t, p.exists(site))
	assert.Nil(t, p.record().Lease, "a command must not make the function look installed")
}

func TestAPlanPrintsAsAnyFunctions(t *testing.T) {
	p := newOperator(t)
	p.site("blog", 0)
	ran := p.run("LULL_RUN=plan")
	assert.Equal(t, 1, ran.code)
	for _, line := range []string{
		"NAME would create Deployment NAME/blog\n  # reconciling site:NAME/blog\n",
		`image: "nginx:1"`,
		`  + stringData.admin: "***"`,
		"NAME notes: would record an Event on Site NAME/blog: Normal Published: serving nginx:1",
		"calls to anything else, such as a cloud or a database, were really made",
	} {
		assert.Contains(t, ran.stdout.String(), strings.ReplaceAll(line, "NAME", p.name))
	}
	assert.Contains(t, ran.stderr.String(), "Changes: 6 planned, none made.")
}

func TestOneStepForEachPassReachesItsEndWithEitherSource(t *testing.T) {
	for name, stock := range map[string]bool{"quiet": false, "stock": true} {
		t.Run(name, func(t *testing.T) {
			p := newOperator(t)
			p.follow(stock, p.serve())
			site := p.site("blog", 1)
			rig.Eventually(t, "the Site is published", func() bool { return p.isPublished(site) })

			// A deleted child, of which only the event knows the owner.
			for _, child := range []client.Object{&corev1.Service{ObjectMeta: p.meta("blog")}, &corev1.Secret{ObjectMeta: p.meta("blog")}} {
				require.NoError(t, p.admin.Delete(t.Context(), child))
				rig.Eventually(t, "the child is back", func() bool { return p.exists(child) })
			}

			// A mapping function, which lists by an index.
			deployment := &appsv1.Deployment{ObjectMeta: p.meta("blog")}
			p.create(&corev1.ConfigMap{ObjectMeta: p.meta("pages"), Data: map[string]string{"index.html": "hello"}})
			rig.Eventually(t, "the servers restart", func() bool { return p.exists(deployment) && deployment.Generation == 2 })

			require.NoError(t, p.admin.Delete(t.Context(), site))
			rig.Eventually(t, "the finalizer is done", func() bool { return !p.exists(site) })
			assert.Empty(t, p.pods())
			assert.Empty(t, p.record().Problems)
			var events eventsv1.EventList
			// The API server may record Events of its own, about a new Service's address.
			require.NoError(t, p.admin.List(t.Context(), &events, client.InNamespace(p.name), client.MatchingFields{"regarding.kind": "Site"}))
			require.Len(t, events.Items, 1)
			assert.Equal(t, "serving nginx:1", events.Items[0].Note)
		})
	}
}

func TestWithoutTheVariableItIsPlainControllerRuntime(t *testing.T) {
	p := newOperator(t)
	p.options.Metrics.BindAddress = "0"
	p.start()
	site := p.site("blog", 1)
	rig.Eventually(t, "the Site is published, with no event", func() bool { return p.isPublished(site) })
	assert.Nil(t, p.record().Lease)
}

func TestTwoCopiesMakeEachGeneratedChildOnce(t *testing.T) {
	p := newOperator(t)
	copies := []*server{p.serve(), p.serve()}
	site := p.site("blog", 0)
	p.report("sweep")
	for crawlers := 1; crawlers <= 5; crawlers++ {
		p.patch(site, fmt.Sprintf(`{"spec": {"crawlers": %d}}`, crawlers))
		var sending sync.WaitGroup
		for _, to := range copies {
			sending.Go(func() {
				// A copy that does not get the lock in time asks for redelivery.
				_, _ = to.try(p.update(site))
			})
		}
		sending.Wait()
		require.Len(t, p.pods(), crawlers)
	}
	for _, entry := range p.record().History {
		assert.NotEqual(t, "delete", string(entry.Verb), "a duplicate was made, and removed")
	}
	assert.Nil(t, p.record().Lock, "the lock is given up before the answer")
}

func TestWritesThatChangeNothingAreNeitherReportedNorBraked(t *testing.T) {
	p := newOperator(t)
	site := p.site("blog", 0)
	p.report("sweep")
	s := p.serve()
	for range 15 {
		require.Empty(t, s.send(p.update(site)).Changes)
	}
	require.EqualValues(t, 30, s.writes.Load(), "each pass sends an update and an apply")
	p.patch(site, `{"spec": {"replicas": 3}}`)
	assert.Equal(t, []string{"patch Deployment blog spec.replicas", "patch Site/status blog status.observedGeneration"},
		paths(s.send(p.update(site))))
}

func TestRequeueAfterIsATimer(t *testing.T) {
	p := newOperator(t)
	site := p.site("blog", 0)
	p.patch(site, `{"spec": {"recheckEvery": "2h"}}`)
	planned := p.plan()
	require.Len(t, planned.Timers, 1)
	assert.NotContains(t, notes(planned), "sleeps")

	p.report("sweep")
	s := p.serve()
	s.send(p.update(site))
	key := "site:" + p.name + "/blog"
	assert.WithinDuration(t, time.Now().Add(2*time.Hour), p.record().Timers.Of(key).At, 10*time.Minute)

	p.patch(site, `{"spec": {"recheckEvery": "30s"}}`)
	assert.Contains(t, notes(p.plan()), "never sleeps: "+key+" asks to be run again after 30s")
	p.patch(site, `{"spec": {"recheckEvery": null}}`)
	s.send(p.update(site))
	assert.Empty(t, p.record().Timers)
}

func TestAnObjectThatIsGoneWithNoMetadataCallsForASweep(t *testing.T) {
	p := newOperator(t)
	p.site("blog", 0)
	p.report("sweep")
	service := &corev1.Service{ObjectMeta: p.meta("blog")}
	require.NoError(t, p.admin.Delete(t.Context(), service))
	s := p.serve()
	unowned := hint(t, function.Delete, service)
	unowned.Metadata = &sources.Metadata{}
	assert.Empty(t, writes(s.send(unowned)), "the event says that it had no owner")
	unowned.Metadata = nil
	assert.Equal(t, []string{"create Service blog"}, writes(s.send(unowned)))
}

func TestAFormerOwnerHearsOfItsLostChild(t *testing.T) {
	p := newOperator(t)
	p.site("blog", 1)
	p.report("sweep")
	pod := &p.pods()[0]
	previous := p.update(pod).Metadata
	p.patch(pod, `{"metadata": {"ownerReferences": null}}`)
	orphaned := p.update(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.name, Name: pod.Name}})
	orphaned.Previous = previous
	assert.Equal(t, []string{"create Pod blog-crawler-*"}, writes(p.serve().send(orphaned)))
}
