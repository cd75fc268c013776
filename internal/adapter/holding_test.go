package adapter_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "main:1"}}}
}

func (p *program) deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: p.meta(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec()},
	}}
}

// once runs steps for the ConfigMap "start", and then marks it as done.
func (p *program) once(steps func(ctx context.Context, mgr ctrl.Manager, config *rest.Config) error) *corev1.ConfigMap {
	p.setup = func(mgr ctrl.Manager, config *rest.Config) error {
		do := func(ctx context.Context, c client.Client, start *corev1.ConfigMap) (ctrl.Result, error) {
			if start.Name != "start" || start.Data["done"] != "" {
				return ctrl.Result{}, nil
			}
			if err := steps(ctx, mgr, config); err != nil {
				return ctrl.Result{}, err
			}
			start.Data = map[string]string{"done": "yes"}
			return ctrl.Result{}, c.Update(ctx, start)
		}
		reconciler := reconcile.AsReconciler(mgr.GetClient(), objectReconciler{mgr.GetClient(), do})
		return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(reconciler)
	}
	return p.configMap("start")
}

// everyWrite makes each kind of write, and checks what later reads see. It uses
// a context of its own, as many reconcilers do.
func (p *program) everyWrite(_ context.Context, mgr ctrl.Manager, handedIn *rest.Config) error {
	ctx, c, t := context.Background(), mgr.GetClient(), p.T
	named := func(name string) *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: p.meta(name)} }
	read := func(object client.Object) error { return c.Get(ctx, client.ObjectKeyFromObject(object), object) }
	for name, patch := range map[string]client.Patch{
		"merge":     client.RawPatch(types.MergePatchType, []byte(`{"data": {"a": "1"}}`)),
		"json":      client.RawPatch(types.JSONPatchType, []byte(`[{"op": "add", "path": "/data", "value": {"a": "1"}}]`)),
		"strategic": client.RawPatch(types.StrategicMergePatchType, []byte(`{"data": {"a": "1"}}`)),
	} {
		p.check(c.Patch(ctx, named(name), patch))
		seen := named(name)
		p.check(read(seen))
		assert.Equal(t, map[string]string{"a": "1"}, seen.Data, name)
	}
	partial := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: p.meta("partial")}
	p.check(c.Patch(ctx, partial, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"doomed": "yes"}}}`))))

	// An apply removes what its manager no longer asks for, and may not take another's field.
	apply := func(data map[string]string, options ...client.ApplyOption) error {
		return c.Apply(ctx, corev1ac.ConfigMap("applied", p.name).WithData(data), options...)
	}
	p.check(apply(map[string]string{"a": "1", "b": "1"}, client.FieldOwner("one")))
	p.check(apply(map[string]string{"a": "1"}, client.FieldOwner("one")))
	assert.True(t, apierrors.IsConflict(apply(map[string]string{"a": "2"}, client.FieldOwner("two"))))

	generated := named("")
	generated.GenerateName, generated.Labels = "made-", map[string]string{"doomed": "yes"}
	p.check(c.Create(ctx, generated))
	p.check(c.Create(ctx, named("tried"), client.DryRunAll))
	assert.True(t, apierrors.IsNotFound(read(named("tried"))))
	assert.True(t, apierrors.IsAlreadyExists(c.Create(ctx, named("merge"))))
	assert.True(t, apierrors.IsNotFound(c.Delete(ctx, named("missing"))))
	stale := named("merge")
	stale.ResourceVersion = "1"
	assert.True(t, apierrors.IsConflict(c.Update(ctx, stale)))

	var doomed corev1.ConfigMapList
	p.check(c.List(ctx, &doomed, client.MatchingLabels{"doomed": "yes"}))
	assert.Len(t, doomed.Items, 2)
	p.check(c.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(p.name), client.MatchingLabels{"doomed": "yes"}))
	p.check(mgr.GetAPIReader().List(ctx, &doomed, client.InNamespace(p.name), client.MatchingLabels{"doomed": "yes"}))
	assert.Empty(t, doomed.Items)

	web, pod := p.deployment("web"), &corev1.Pod{ObjectMeta: p.meta("pod")}
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 4}}
	p.check(c.SubResource("scale").Update(ctx, web, client.WithSubResourceBody(scale)))
	p.check(read(web))
	assert.Equal(t, new(int32(4)), web.Spec.Replicas)
	web.Status.Replicas, web.Spec.Paused = 4, true
	p.check(c.Status().Update(ctx, web))
	assert.False(t, web.Spec.Paused, "a write of the status leaves the spec alone")
	p.check(c.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{}))
	assert.True(t, apierrors.IsNotFound(read(pod)))

	for name, config := range map[string]*rest.Config{"by-given": handedIn, "by-manager": mgr.GetConfig()} {
		_, err := corev1client.NewForConfigOrDie(config).ConfigMaps(p.name).Create(ctx, named(name), metav1.CreateOptions{})
		p.check(err)
	}
	mgr.GetEventRecorderFor("old").Event(web, corev1.EventTypeNormal, "Scaled", "to 4") //nolint:staticcheck // Programs still call it.
	return nil
}

var allWrites = []string{
	"create ConfigMap applied", "patch ConfigMap applied", "create ConfigMap by-given", "create ConfigMap by-manager", "patch ConfigMap json",
	"create ConfigMap made-*", "delete ConfigMap made-*", "patch ConfigMap merge", "patch ConfigMap partial", "delete ConfigMap partial",
	"patch ConfigMap start", "patch ConfigMap strategic",
	"patch Deployment/scale web", "patch Deployment/status web", "delete Pod/eviction pod",
}

func newWriter(t *testing.T) (*program, *corev1.ConfigMap) {
	p := newProgram(t)
	for _, name := range []string{"merge", "json", "strategic", "partial"} {
		p.configMap(name)
	}
	p.create(p.deployment("web"), &corev1.Pod{ObjectMeta: p.meta("pod"), Spec: podSpec()})
	return p, p.once(p.everyWrite)
}

func (p *program) events() []corev1.Event {
	var events corev1.EventList
	require.NoError(p, p.admin.List(p.Context(), &events, client.InNamespace(p.name)))
	return events.Items
}

func TestAPlanHoldsBackEveryKindOfWrite(t *testing.T) {
	p, _ := newWriter(t)
	assert.Contains(t, notes(p.plan()), "would record an Event on Deployment "+p.name+"/web: Normal Scaled: to 4")
	assert.Equal(t, allWrites, p.planThenApply())
	assert.Len(t, p.events(), 1)
}

func TestShadowPauseAndDryRunHoldBackEveryKindOfWrite(t *testing.T) {
	pause := func(p *program, paused string) {
		require.NoError(p, p.record().Update(p.Context(), p.cluster.Admin, func(r *record.Record) { r.Paused = paused }))
	}
	for name, hold := range map[string]func(*program) (held *server, release func() *server){
		"shadow": func(p *program) (*server, func() *server) {
			return p.serve("LULL_MODE=plan"), func() *server { return p.serve() }
		},
		"pause": func(p *program) (*server, func() *server) {
			s := p.serve()
			// The copy has held the lock, and remembers a record with no pause.
			s.send(p.update(&corev1.ConfigMap{ObjectMeta: p.meta("merge")}))
			pause(p, "now")
			return s, func() *server {
				pause(p, "")
				return s
			}
		},
		"dry run": func(p *program) (*server, func() *server) {
			s := p.serve()
			url := s.sender.URL
			s.sender.URL += "/?dryRun=true"
			return s, func() *server {
				s.sender.URL = url
				return s
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, start := newWriter(t)
			s, release := hold(p)
			for _, event := range []sources.Hint{p.update(start), {Sweep: true}} {
				held := s.send(event)
				assert.Equal(t, allWrites, writes(held))
				assert.Equal(t, fmt.Sprintf("Changes: %d planned, none made.", len(allWrites)), held.Summary())
			}
			require.Zero(t, s.writes.Load())
			assert.Equal(t, fmt.Sprintf("Changes: %d made.", len(allWrites)), release().send(p.update(start)).Summary())
		})
	}
}

func TestAWriteBeforeStartIsPlannedToo(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label)
	controllers := p.setup
	p.setup = func(mgr ctrl.Manager, config *rest.Config) error {
		err := mgr.GetClient().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: p.meta("first")})
		return errors.Join(client.IgnoreAlreadyExists(err), controllers(mgr, config))
	}
	p.describe()
	assert.Equal(t, []string{"create ConfigMap first", "patch ConfigMap first"}, p.planThenApply())
}

func TestAProgramThatStartsPausedReadsWhatItWrote(t *testing.T) {
	p := newProgram(t)
	require.NoError(t, p.record().Update(t.Context(), p.cluster.Admin, func(r *record.Record) { r.Paused = "now" }))
	p.onConfigMaps(label)
	controllers, first := p.setup, &corev1.ConfigMap{ObjectMeta: p.meta("first")}
	p.setup = func(mgr ctrl.Manager, config *rest.Config) error {
		created := mgr.GetClient().Create(t.Context(), first)
		read := mgr.GetAPIReader().Get(t.Context(), client.ObjectKeyFromObject(first), first)
		return errors.Join(created, read, controllers(mgr, config))
	}
	assert.Zero(t, p.serve().writes.Load())
}

func TestAPlanEntersNoContainer(t *testing.T) {
	p := newProgram(t)
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		exec := corev1client.NewForConfigOrDie(mgr.GetConfig()).RESTClient().Post().Namespace(p.name).Resource("pods").Name("a").SubResource("exec")
		assert.True(t, apierrors.IsForbidden(exec.Do(ctx).Error()))
		return nil
	})
	assert.Contains(t, notes(p.plan()), "/pods/a/exec would do, so it was not sent")
}

func TestADryRunHoldsBackWhatAHandlerWritesWithAContextOfItsOwn(t *testing.T) {
	p := newProgram(t)
	p.onConfigMaps(label)
	p.also(func(mgr ctrl.Manager) error {
		complain := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []ctrl.Request {
			mgr.GetEventRecorder("mapper").Eventf(secret, nil, corev1.EventTypeWarning, "Unused", "Map", "nothing uses it")
			p.check(mgr.GetClient().Delete(context.Background(), secret))
			return nil
		})
		return watchRaw(mgr, source.Kind[client.Object](mgr.GetCache(), &corev1.Secret{}, complain))
	})
	s, secret := p.serve(), &corev1.Secret{ObjectMeta: p.meta("a")}
	p.create(secret)
	s.sender.URL += "/?dryRun=true"
	s.send(hint(t, function.Add, secret))
	assert.Zero(t, s.writes.Load())
}

func TestAGoroutineThatOutlivesADryRunWritesNothing(t *testing.T) {
	p := newProgram(t)
	answered, written := make(chan struct{}), make(chan error)
	p.onConfigMaps(func(_ context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error) {
		go func() {
			<-answered
			_, err := label(context.Background(), c, object)
			written <- err
		}()
		return ctrl.Result{}, nil
	})
	s, object := p.serve(), p.configMap("a")
	url := s.sender.URL
	s.sender.URL += "/?dryRun=true"
	s.send(p.update(object))
	answered <- struct{}{}
	require.ErrorContains(t, <-written, "may come from a dry run")
	require.Zero(t, s.writes.Load())

	s.sender.URL = url
	s.send(p.update(object))
	answered <- struct{}{}
	assert.NoError(t, <-written, "a real reconcile's goroutine still writes")
}

// label is a reconciler with one write to make.
func label(ctx context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error) {
	metav1.SetMetaDataLabel(&object.ObjectMeta, "mark", "yes")
	return ctrl.Result{}, c.Update(ctx, object)
}

func TestARefusedWriteIsFinalAndHasATimer(t *testing.T) {
	p := newProgram(t)
	p.config = asOperator
	p.onConfigMaps(label)
	p.serve().fails(p.update(p.configMap("a")), http.StatusUnprocessableEntity)
	stored := p.record()
	require.Len(t, stored.Problems, 1)
	assert.Equal(t, record.Refused, stored.Problems[0].Type)
	assert.Equal(t, kube.ConfigMaps.Ref(p.name, "a"), stored.Problems[0].Object)
	assert.Len(t, stored.Timers, 1)
	rig.Eventually(t, "there is a Warning", func() bool { return len(p.events()) == 1 })
}
