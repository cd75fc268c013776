package adapter_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
)

// also adds to the program's set-up.
func (p *program) also(more func(mgr ctrl.Manager) error) {
	setup := p.setup
	p.setup = func(mgr ctrl.Manager, config *rest.Config) error { return errors.Join(setup(mgr, config), more(mgr)) }
}

func watchRaw(mgr ctrl.Manager, src source.Source) error {
	return ctrl.NewControllerManagedBy(mgr).Named("raw").WatchesRawSource(src).Complete(reconcile.Func(nil))
}

func housekeeping(context.Context) error { return nil }

func TestWhatCannotSleepIsRefusedByNameWithTheWayOut(t *testing.T) {
	enqueue := &handler.EnqueueRequestForObject{}
	for name, refused := range map[string]struct {
		options func(*ctrl.Options)
		add     func(ctrl.Manager) error
		want    string
	}{
		"a webhook": {want: `the webhook /validate .* LULL_RUN=webhooks, and set LULL_SKIP=webhooks here`, add: func(mgr ctrl.Manager) error {
			mgr.GetWebhookServer().Register("/validate", http.NotFoundHandler())
			return nil
		}},
		"a Runnable": {want: `the Runnable \S+\.housekeeping .* set LULL_SKIP=runnables here`, add: func(mgr ctrl.Manager) error {
			return mgr.Add(manager.RunnableFunc(housekeeping))
		}},
		"a channel source": {want: `the controller raw has a channel source.* Return RequeueAfter`, add: func(mgr ctrl.Manager) error {
			return watchRaw(mgr, source.Channel(make(chan event.GenericEvent), enqueue))
		}},
		"a func source": {want: `the controller raw has a func source`, add: func(mgr ctrl.Manager) error {
			return watchRaw(mgr, source.Func(func(context.Context, workqueue.TypedRateLimitingInterface[ctrl.Request]) error { return nil }))
		}},
		"a second cluster": {want: `\*cluster.cluster is a second cache.* Options.Cache`, add: func(mgr ctrl.Manager) error {
			second, err := cluster.New(mgr.GetConfig())
			return errors.Join(err, mgr.Add(second))
		}},
		"a source on a second cache": {want: `raw has a second cache behind .*\*v1.Pod`, add: func(mgr ctrl.Manager) error {
			second, err := cache.New(mgr.GetConfig(), cache.Options{})
			return errors.Join(err, watchRaw(mgr, source.Kind[client.Object](second, &corev1.Pod{}, enqueue)))
		}},
		"an informer": {want: `an informer of pods is a second cache`, add: func(mgr ctrl.Manager) error {
			pods := corev1client.NewForConfigOrDie(mgr.GetConfig()).Pods("default")
			_, err := pods.Watch(t.Context(), metav1.ListOptions{AllowWatchBookmarks: true})
			assert.True(t, apierrors.IsForbidden(err))
			return nil
		}},
		"a cache of its own": {want: `Options.NewCache makes a cache of its own`, options: func(options *ctrl.Options) {
			options.NewCache = func(*rest.Config, cache.Options) (cache.Cache, error) { return nil, assert.AnError }
		}},
		"requests of another type": {want: `the controller typed has a request type of its own`, add: func(mgr ctrl.Manager) error {
			return builder.TypedControllerManagedBy[int](mgr).Named("typed").
				Watches(&corev1.Pod{}, handler.TypedFuncs[client.Object, int]{}).Complete(reconcile.TypedFunc[int](nil))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t)
			p.onConfigMaps(label)
			if refused.options != nil {
				refused.options(&p.options)
			} else {
				p.also(refused.add)
			}
			served := p.run("LULL_RUN=serve")
			require.Error(t, served.err)
			assert.Regexp(t, refused.want, served.err.Error())
			assert.NotContains(t, served.stderr.String(), "listening")
		})
	}
}

func TestWebhooksAndRunnablesStayAwakeWhileTheControllersSleep(t *testing.T) {
	p := newProgram(t)
	// The real server's routes, without the certificate that listening would need.
	routes := http.NewServeMux()
	p.options.WebhookServer = unlistening{webhook.NewServer(webhook.Options{WebhookMux: routes})}
	p.options.Metrics.BindAddress = "0"
	ran := make(chan struct{})
	p.onConfigMaps(label)
	p.also(func(mgr ctrl.Manager) error {
		validate := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
		mgr.GetWebhookServer().Register("/validate", http.HandlerFunc(validate))
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			defer close(ran)
			return mgr.GetClient().List(ctx, &corev1.ConfigMapList{})
		}))
	})
	object := p.configMap("a")

	refused := p.run("LULL_RUN=plan")
	assert.Equal(t, 2, refused.code, "1 would mean that there are changes")
	assert.Regexp(t, `(?s)cannot sleep.*\n- the webhook.*\n- the Runnable`, refused.stderr.String())

	p.start("LULL_RUN=webhooks")
	<-ran
	answer := httptest.NewRecorder()
	routes.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/validate", http.NoBody))
	assert.Equal(t, http.StatusTeapot, answer.Code)
	assert.Len(t, p.serve("LULL_SKIP=Webhooks, runnables").send(p.update(object)).Changes, 1, "the write is left to the copy that sleeps")
}

type unlistening struct{ webhook.Server }

func (unlistening) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func TestServersAndLeaderElectionAreSwitchedOff(t *testing.T) {
	p := newProgram(t)
	p.options.HealthProbeBindAddress, p.options.PprofBindAddress, p.options.Metrics.BindAddress = "no address", "no address", "no address"
	// Plain controller-runtime would refuse this too, for want of a name.
	p.options.LeaderElection = true
	p.onConfigMaps(label)
	assert.Len(t, p.serve().send(p.update(p.configMap("a"))).Changes, 1)
}

func TestControllersThatAGoroutineAddsAreAwaitedAndALateOneEndsTheProgram(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label)
	setup, managers := p.setup, make(chan ctrl.Manager, 1)
	p.setup = func(mgr ctrl.Manager, config *rest.Config) error {
		go func() {
			assert.NoError(t, setup(mgr, config))
			managers <- mgr
		}()
		return nil
	}
	s := p.serve()
	assert.Len(t, s.send(p.update(p.configMap("a"))).Changes, 1)
	require.ErrorContains(t, setup(<-managers, nil), "the controller configmap was added after Start")
	rig.Eventually(t, "it has stopped serving", func() bool {
		_, err := s.try(p.update(&corev1.ConfigMap{ObjectMeta: p.meta("a")}))
		return err != nil
	})
}

func TestAWatchThatAReconcilerAddsIsRefused(t *testing.T) {
	for name, kind := range map[string]client.Object{"Secret": &corev1.Secret{}, "ConfigMap": &corev1.ConfigMap{}} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t)
			p.configMap("a")
			p.setup = func(mgr ctrl.Manager, _ *rest.Config) (err error) {
				var built controller.Controller
				watch := func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
					late := source.Kind(mgr.GetCache(), kind, &handler.EnqueueRequestForObject{})
					p.check(built.Watch(late))
					// A source starts in the background, and programs do not ask how that went.
					_ = late.WaitForSync(ctx)
					return ctrl.Result{}, nil
				}
				built, err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Build(reconcile.Func(watch))
				return err
			}
			ran := p.run("LULL_RUN=plan")
			assert.Equal(t, 2, ran.code)
			assert.Contains(t, ran.stderr.String(), "a watch on "+name+" was added after Start")
		})
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label)
	for want, variables := range map[string][]string{
		`LULL_RUN is "plna"`:       {"LULL_RUN=plna"},
		`LULL_OUTPUT is "xml"`:     {"LULL_RUN=plan", "LULL_OUTPUT=xml"},
		`LULL_SKIP names "caches"`: {"LULL_RUN=serve", "LULL_SKIP=caches"},
		"LULL_MODE":                {"LULL_RUN=serve", "LULL_MODE=shadow"},
		"LULL_FUNCTION is not set": {"LULL_RUN=serve", "LULL_FUNCTION="},
		"cannot name a function":   {"LULL_RUN=serve", "LULL_FUNCTION=a,b"},
	} {
		assert.ErrorContains(t, p.run(variables...).err, want)
	}
}

func TestTheDeclarationIsTheSameWithoutACluster(t *testing.T) {
	p := newOperator(t)
	asked := p.describe()
	var kinds []string
	for _, watch := range asked.Watches {
		kinds = append(kinds, watch.Kind.String())
		assert.Equal(t, []string{function.AnyChange}, watch.Fields)
		assert.True(t, watch.Metadata)
	}
	assert.Equal(t, []string{"configmaps", "deployments.apps", "pods", "secrets", "services", "sites.web.example.com"}, kinds)
	assert.Equal(t, "Runs the controllers site, crawler", asked.Summary)

	p.spy(func(*http.Request) error { return assert.AnError })
	assert.Equal(t, asked, p.describe())
	assert.Contains(t, p.run("LULL_RUN=describe").stderr.String(), "warning: taking Site to be sites.web.example.com")
	assert.Equal(t, 2, p.run("LULL_RUN=plan").code)
}

func TestAControllerWithALoggerOfItsOwnRunsAndIsNoted(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label, func(b *ctrl.Builder) { b.WithLogConstructor(func(*ctrl.Request) logr.Logger { return logr.Discard() }) })
	p.configMap("a")
	planned := p.plan()
	assert.Len(t, planned.Changes, 1)
	assert.Contains(t, notes(planned), "cannot tell whether controller has a channel source")
}
