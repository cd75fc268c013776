package functiontest_test

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/test/trial"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func failureOf(t *testing.T, fn *function.Function, scenario functiontest.Scenario) error {
	return trial.Run(t, func(t testing.TB) { functiontest.Suite{Function: fn}.RunScenario(t, scenario) })
}

func TestAMistakeInAScenarioIsNamed(t *testing.T) {
	type world = functiontest.World
	sweepOld := func(w *world) functiontest.Outcome {
		w.Apply(draft)
		w.Advance(time.Hour)
		return w.Sweep()
	}
	sweepNew := func(w *world) *world {
		w.Apply(draft)
		w.Sweep()
		return w
	}
	for mention, run := range map[string]func(*world){
		"raised in a hook": func(w *world) {
			w.Before(functiontest.Call{Verb: "list"}, func() { w.Fatal("raised in a hook") })
			w.Sweep()
		},
		"never ran the function":                  func(*world) {},
		"none of its Spec.Watches":                func(w *world) { w.Event(function.Add, kube.Pods.Kind, "shop", "p") },
		`"create" is no action`:                   func(w *world) { w.Event("create", kube.ConfigMaps.Kind, "shop", "p") },
		`it has ["EXPIRE_LIFETIME"]`:              func(w *world) { w.Configure("lifetime", "1h") },
		"has no kind Configmap":                   func(w *world) { w.Apply(`{apiVersion: v1, kind: Configmap, metadata: {name: a}}`) },
		"field not declared in schema":            func(w *world) { w.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}`) },
		"given no object":                         func(w *world) { w.Apply("\n") },
		`no call has the verb "update"`:           func(w *world) { w.Sweep().Matching(functiontest.Call{Verb: "update"}) },
		"200 is no HTTP error":                    func(w *world) { w.Refuse(functiontest.Call{}, 200) },
		"has a world already":                     func(w *world) { functiontest.Suite{Function: expire}.NewWorld(w) },
		"made no such call":                       func(w *world) { sweepNew(w).Before(functiontest.Call{Verb: "patch"}, func() {}) },
		"should write nothing, but the function":  func(w *world) { sweepOld(w).WroteNothing() },
		"not expected:\n  delete configmaps shop": func(w *world) { sweepOld(w).Wrote() },
		"not sent:\n  patch pods shop/p":          func(w *world) { w.Sweep().Wrote("patch pods shop/p") },
		"ask for redelivery, but it succeeded":    func(w *world) { w.Sweep().Retryable() },
		"fail for good, but it succeeded":         func(w *world) { w.Sweep().Final() },
		"no timer to wake it":                     func(w *world) { w.Wake() },
		"stored timers:\n  \"shop/draft\" in":     func(w *world) { sweepNew(w).RequireTimer("draft", time.Hour) },
		"should be due in 59m0s":                  func(w *world) { sweepNew(w).RequireTimer("shop/draft", 59*time.Minute) },
		"should have no timer":                    func(w *world) { sweepNew(w).RequireNoTimer("shop/draft") },
	} {
		require.ErrorContains(t, failureOf(t, expire, functiontest.Scenario{Run: run}), mention)
	}
}

var sweepOnce = functiontest.Scenario{Run: func(w *functiontest.World) { w.Sweep().Succeeded() }}

func TestAMissingPermissionIsNamed(t *testing.T) {
	reads := func(ctx context.Context, pass *function.Pass, _ string) error {
		_, err := kube.Pods.Get(ctx, pass.Kube, "default", "web")
		return err
	}
	err := failureOf(t, sweeping(reads, may(kube.Pods.Kind, "list")), sweepOnce)
	require.ErrorContains(t, err, `cannot get resource "pods"`)
	require.ErrorContains(t, err, "Spec.Permissions")
}

func TestASecondPassThatWritesIsFound(t *testing.T) {
	stamps := func(ctx context.Context, pass *function.Pass, _ string) error {
		have, err := kube.Namespaces.Get(ctx, pass.Kube, "", "default")
		if err != nil {
			return err
		}
		next := have.DeepCopy()
		next.Labels["stamp"] = rand.Text()
		_, err = kube.Namespaces.Patch(ctx, pass.Kube, have, next, kube.Edit{Reason: "it was seen"})
		return err
	}
	err := failureOf(t, sweeping(stamps, may(kube.Namespaces.Kind, "get", "patch")), sweepOnce)
	require.ErrorContains(t, err, "wrote again:\n  patched Namespace default: it was seen (metadata.labels")
}

func TestAWriteThatNoPlanForeseesNeedsSkipPlan(t *testing.T) {
	publishes := func(ctx context.Context, pass *function.Pass, _ string) error {
		meta := metav1.ObjectMeta{Namespace: "default", Name: "db"}
		existing, err := kube.Services.Get(ctx, pass.Kube, meta.Namespace, meta.Name)
		if existing != nil || err != nil {
			return err
		}
		service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		service, err = kube.Services.Create(ctx, pass.Kube, service, "it is missing")
		if err != nil || service.Spec.ClusterIP == "" {
			return err
		}
		_, err = kube.ConfigMaps.Create(ctx, pass.Kube, &corev1.ConfigMap{ObjectMeta: meta}, "the Service has an address")
		return err
	}
	fn := sweeping(publishes, may(kube.Services.Kind, "get", "create"), may(kube.ConfigMaps.Kind, "create"))
	require.ErrorContains(t, failureOf(t, fn, sweepOnce), "set the Scenario's SkipPlan")
	require.NoError(t, failureOf(t, fn, functiontest.Scenario{Run: sweepOnce.Run, SkipPlan: true}))
}
