package faults_test

import (
	"context"
	"crypto/rand"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

func TestMain(m *testing.M) { functiontest.Main(m) }

// These functions are sound, and their objects differ in every run.

var jobs = kube.BuiltIn[batchv1.Job]()

const preview = "preview-1"

func onePreview(context.Context, *function.Pass) (function.Lap, error) {
	return function.Lap{Keys: []string{preview}}, nil
}

func toPreview(context.Context, *function.Pass, function.Subject) ([]string, error) {
	return []string{preview}, nil
}

// reaper deletes a Namespace an hour after its creation.
var reaper = function.Declare("reaper", "Ends a preview", func(struct{}) function.Spec {
	return function.Spec{
		Watches:     []function.Watch{{Kind: kube.Namespaces.Kind, Names: []string{preview}, On: []function.Action{function.Add}}},
		Permissions: []function.Permission{{Kind: kube.Namespaces.Kind, Verbs: []string{"get", "delete"}}},
		Sweep:       onePreview,
		Reconcile: func(ctx context.Context, pass *function.Pass, key string) error {
			namespace, err := kube.Namespaces.Get(ctx, pass.Kube, "", key)
			if err != nil || namespace == nil || namespace.DeletionTimestamp != nil {
				return err
			}
			if due := namespace.CreationTimestamp.Add(time.Hour); pass.Now().Before(due) {
				pass.WakeAt(due)
				return nil
			}
			return kube.IgnoreNotFound(kube.Namespaces.Delete(ctx, pass.Kube, namespace, "its time is up"))
		},
	}
})

var reaping = functiontest.Suite{Function: reaper, Scenarios: []functiontest.Scenario{
	{Name: "a preview ends after an hour", Run: func(w *functiontest.World) {
		w.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: preview-1}}`)
		w.Event(function.Add, kube.Namespaces.Kind, "", preview).Succeeded().WroteNothing()
		w.RequireTimer(preview, time.Hour)
		w.Advance(2 * time.Hour)
		w.Sweep().Succeeded().Wrote("delete namespaces preview-1")
	}},
}}

// An example has no *testing.T, so go test only compiles it.
func TestAFunctionThatDeletesNamespaces_Long(test *testing.T) {
	t = test
	reaping.Run(t)
	ExampleMatrix()
}

// builder keeps a Namespace with a password, a Service and a Job.
var builder = function.Declare("builder", "Builds a preview", func(struct{}) function.Spec {
	deleted := []function.Action{function.Delete}
	return function.Spec{
		Watches: []function.Watch{{Kind: kube.Services.Kind, On: deleted, Keys: toPreview}, {Kind: jobs.Kind, On: deleted, Keys: toPreview}},
		Permissions: []function.Permission{
			{Kind: kube.Namespaces.Kind, Verbs: []string{"get", "create"}},
			{Kind: kube.Secrets.Kind, Verbs: []string{"get", "create"}},
			{Kind: kube.Services.Kind, Verbs: []string{"get", "create"}},
			{Kind: jobs.Kind, Verbs: []string{"list", "create"}},
		},
		Exclusive: true, Sweep: onePreview, Reconcile: build,
	}
})

func getOrCreate[T any](ctx context.Context, pass *function.Pass, resource kube.Resource[T], wanted *T) (*T, error) {
	meta := any(wanted).(metav1.Object)
	existing, err := resource.Get(ctx, pass.Kube, meta.GetNamespace(), meta.GetName())
	if existing != nil || err != nil {
		return existing, err
	}
	return resource.Create(ctx, pass.Kube, wanted, "it is missing")
}

func build(ctx context.Context, pass *function.Pass, key string) error {
	namespace, err := getOrCreate(ctx, pass, kube.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key}})
	if err != nil {
		return err
	}
	meta := metav1.ObjectMeta{
		Namespace: key, Name: "db", Annotations: map[string]string{"built": strconv.FormatInt(pass.Now().Unix(), 10)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: key, UID: namespace.UID}},
	}
	_, err = getOrCreate(ctx, pass, kube.Secrets, &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"password": rand.Text()}})
	if err != nil {
		return err
	}
	exposed := corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 5432}}}
	if _, err := getOrCreate(ctx, pass, kube.Services, &corev1.Service{ObjectMeta: meta, Spec: exposed}); err != nil {
		return err
	}
	existing, err := jobs.List(ctx, pass.Kube, kube.Query{Namespace: key})
	if len(existing) > 0 || err != nil {
		return err
	}
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: key, GenerateName: "migrate-"}}
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "db", Image: "db"}}}
	_, err = jobs.Create(ctx, pass.Kube, job, "the database is new")
	return err
}

var building = functiontest.Suite{Function: builder, Scenarios: []functiontest.Scenario{
	{Name: "a preview is built", Run: func(w *functiontest.World) {
		w.Sweep().Succeeded().Wrote(
			"create namespaces preview-1", "create secrets preview-1/db", "create services preview-1/db", "create jobs preview-1/migrate-*")
		require.Regexp(w, `^migrate-[a-z2-9]{5}$`, functiontest.List(w, jobs)[0].Name)
	}},
}}

func TestAFunctionWhoseChildrenDifferInEveryRun_Long(t *testing.T) {
	building.Run(t)
	faults.Matrix{Suite: building}.Run(t)
}
