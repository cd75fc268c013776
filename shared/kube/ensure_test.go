package kube_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func clientIn(w *rig.World, mode kube.Mode) *kube.Client {
	cluster, err := kube.Connect(w.Config, 4)
	require.NoError(w, err)
	return cluster.NewClient(mode)
}

// family is an owner and its children of one kind, each named "child".
type family[T any] struct {
	*rig.World
	kind  kube.Resource[T]
	owner kube.Owner
}

func newFamily[T any](w *rig.World, kind kube.Resource[T]) family[T] {
	parent := rig.Get(w, kube.ConfigMaps, namespace, "parent")
	if parent == nil {
		parent = rig.Create(w, kube.ConfigMaps, &corev1.ConfigMap{ObjectMeta: named("parent")})
	}
	w.Cleanup(func() {
		options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		require.NoError(w, kube.IgnoreNotFound(w.Dynamic(kind.Kind, namespace).Delete(context.Background(), "child", options)))
	})
	return family[T]{World: w, kind: kind, owner: kube.ConfigMaps.Owner(parent)}
}

func (f family[T]) parse(text string) *T {
	object := new(T)
	require.NoError(f, yaml.UnmarshalStrict([]byte(text), object))
	any(object).(metav1.Object).SetName("child")
	return object
}

// ensure requires that a plan which can only read foresees the writes, and that
// a second pass makes none. It returns the paths that were written.
func (f family[T]) ensure(text string) []string {
	f.Helper()
	reads := []function.Permission{{Kind: f.kind.Kind, Verbs: []string{"get"}}, {Kind: kube.ConfigMaps.Kind, Verbs: []string{"get"}}}
	reader, err := kube.Connect(f.Account(f, reads), 4)
	require.NoError(f, err)
	plan, apply := reader.NewClient(kube.Plan), f.Client()
	var generations []int64
	for _, client := range []*kube.Client{plan, apply} {
		made, err := f.kind.Ensure(f.Context(), client, f.owner, f.parse(text), "")
		require.NoError(f, err)
		generations = append(generations, max(1, any(made).(metav1.Object).GetGeneration()))
		first := client.Changes()
		_, err = f.kind.Ensure(f.Context(), client, f.owner, f.parse(text), "")
		require.NoError(f, err)
		require.Equal(f, jsonText(f, first), jsonText(f, client.Changes()), "the second pass wrote")
	}
	require.Equal(f, generations[1], generations[0], "the planned generation")
	planned := plan.Changes()
	paths := []string{}
	for i := range planned {
		planned[i].Held = false
		for _, field := range planned[i].Fields {
			paths = append(paths, field.Path)
		}
	}
	require.Equal(f, jsonText(f, apply.Changes()), jsonText(f, planned))
	return paths
}

func (f family[T]) rival(patchType types.PatchType, patch string, subresource ...string) {
	f.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(f, err)
	_, err = f.Dynamic(f.kind.Kind, namespace).Patch(f.Context(), "child", patchType, data, metav1.PatchOptions{FieldManager: "rival"}, subresource...)
	require.NoError(f, err)
}

func (f family[T]) child() *T { return rig.Get(f.World, f.kind, namespace, "child") }

func jsonText(t require.TestingT, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

const (
	strategic = types.StrategicMergePatchType
	merge     = types.MergePatchType
)

func deployment(spec, container string) string {
	return `
spec:
  ` + spec + `
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1", ` + container + `}]`
}

func containers(text string) string { return "spec: {template: {spec: {containers: [" + text + "]}}}" }

func webContainer(d *appsv1.Deployment) corev1.Container {
	all := d.Spec.Template.Spec.Containers
	return all[slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == "web" })]
}

func TestEnsureSharesADeploymentWithOthers(t *testing.T) {
	f := newFamily(newWorld(t), kube.Deployments)
	full := deployment("replicas: 2", `env: [{name: A, value: a}, {name: B, value: b}], ports: [{containerPort: 80}],
        resources: {limits: {cpu: 1000m}}, livenessProbe: {httpGet: {port: 80}}`)
	f.ensure(full)
	require.Equal(t, "parent", metav1.GetControllerOf(f.child()).Name)

	f.rival(strategic, `{metadata: {annotations: {injected: "yes"}}, spec: {template: {metadata: {annotations: {restarted: now}}}}}`)
	f.rival(strategic, containers(`{name: sidecar, image: mesh}, {name: web, env: [{name: THEIRS, value: t}]}`))
	require.Empty(t, f.ensure(full))

	f.rival(strategic, containers(`{name: web, image: other, env: [{name: A, $patch: delete}]}`))
	require.Equal(t, []string{
		"spec.template.spec.containers[name=web].env[name=A].value", "spec.template.spec.containers[name=web].image",
	}, f.ensure(full))

	f.rival(strategic, containers(`{name: web, livenessProbe: {httpGet: null, exec: {command: [ls]}}}`))
	f.ensure(full)
	require.Nil(t, webContainer(f.child()).LivenessProbe.Exec)

	f.rival(merge, "spec: {replicas: 7}", "scale")
	f.ensure(deployment("strategy: {type: Recreate}", "env: [{name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"))
	child := f.child()
	require.EqualValues(t, 7, *child.Spec.Replicas, "the autoscaler has taken over")
	require.Equal(t, appsv1.DeploymentStrategy{Type: "Recreate"}, child.Spec.Strategy)
	require.Equal(t, "yes", child.Annotations["injected"])
	require.Equal(t, "now", child.Spec.Template.Annotations["restarted"])
	require.Len(t, child.Spec.Template.Spec.Containers, 2)
	web := webContainer(child)
	require.Nil(t, web.LivenessProbe)
	require.Empty(t, web.Ports)
	require.Empty(t, web.Resources.Limits)
	require.ElementsMatch(t, []corev1.EnvVar{
		{Name: "THEIRS", Value: "t"},
		{Name: "B", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.name"}}},
	}, web.Env)
}

func TestEnsureKeepsTheOrderOfItsItems(t *testing.T) {
	f := newFamily(newWorld(t), kube.Deployments)
	f.ensure(deployment("replicas: 2", "env: [{name: A}, {name: B}]"))
	f.ensure(deployment("", "env: [{name: C}, {name: B}, {name: A}]"))
	require.Equal(t, []corev1.EnvVar{{Name: "C"}, {Name: "B"}, {Name: "A"}}, webContainer(f.child()).Env)
	require.EqualValues(t, 1, *f.child().Spec.Replicas, "a field that is no longer set returns to its default")
	f.ensure(deployment("", "env: [{name: A}, {name: A, value: again}]"))
	f.ensure(deployment("", "env: [{name: B}]"))
	require.Equal(t, []corev1.EnvVar{{Name: "B"}}, webContainer(f.child()).Env)
}

func TestEnsureKeepsWhatAServiceWasGiven(t *testing.T) {
	f := newFamily(newWorld(t), kube.Services)
	const dns = "spec: {type: NodePort, selector: {app: dns}, ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]}"
	f.ensure(dns)
	made := f.child().Spec

	f.rival(types.JSONPatchType, "[{op: replace, path: /spec/ports/0/port, value: 54}, {op: add, path: /spec/selector/canary, value: x}]")
	require.Equal(t, []string{"spec.ports[name=tcp].port", "spec.selector.canary"}, f.ensure(dns))
	require.Equal(t, made, f.child().Spec)

	f.ensure("spec: {selector: {app: dns}, ports: [{name: tcp, port: 5353}]}")
	now := f.child().Spec
	require.Equal(t, made.ClusterIP, now.ClusterIP)
	require.Equal(t, corev1.ServiceTypeClusterIP, now.Type)
	require.JSONEq(t, `[{"name":"tcp","protocol":"TCP","port":5353,"targetPort":5353}]`, jsonText(t, now.Ports))
}

func TestEnsureAcceptsWhatAdmissionMadeOfAValue(t *testing.T) {
	f := newFamily(newWorld(t), kube.Pods)
	// The server adds two tolerations, which no later write may remove.
	const tolerant = "spec: {containers: [{name: a, image: a}], tolerations: [{key: gpu, operator: Exists}]}"
	f.ensure(tolerant)
	require.Len(t, f.child().Spec.Tolerations, 3)
}

func TestEnsureLeavesWhatIsNotTheOwners(t *testing.T) {
	f := newFamily(newWorld(t), kube.Secrets)
	theirs := rig.Create(f.World, kube.Secrets, &corev1.Secret{ObjectMeta: named("child")})
	_, err := kube.Secrets.Ensure(t.Context(), f.Client(), f.owner, f.parse("{}"), "")
	require.ErrorIs(t, err, kube.ErrNotOwned)
	require.EqualError(t, err, "Secret kube/child: the name is taken by an object that ConfigMap kube/parent does not own")
	require.NoError(t, kube.Secrets.EnsureAbsent(t.Context(), f.Client(), f.owner, "", "child", ""))
	require.Equal(t, theirs, f.child())

	f.Remove(kube.Secrets.Kind, namespace, "child")
	f.ensure("{}")
	f.Remove(kube.ConfigMaps.Kind, namespace, "parent")
	successor := newFamily(f.World, kube.Secrets)
	_, err = kube.Secrets.Ensure(t.Context(), f.Client(), successor.owner, f.parse("{}"), "")
	require.ErrorIs(t, err, kube.ErrNotOwned)
	require.ErrorContains(t, err, "waits for the garbage collector")
}

func TestAChildInAnotherNamespaceHasNoOwnerReference(t *testing.T) {
	f := newFamily(newWorld(t), kube.ConfigMaps)
	f.EnsureNamespace(t, "far")
	want := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "far", Name: "copy"}}
	for range 2 {
		made, err := kube.ConfigMaps.Ensure(t.Context(), f.Client(), f.owner, want, "")
		require.NoError(t, err)
		require.Empty(t, made.OwnerReferences, "the garbage collector would take the owner for gone")
	}
	require.Empty(t, want.Labels, "want was edited")

	f.Remove(kube.ConfigMaps.Kind, namespace, "parent")
	for _, name := range []string{"stranger", "parent"} {
		require.NotNil(t, rig.Get(f.World, kube.ConfigMaps, "far", "copy"))
		gone := kube.ConfigMaps.Owner(&corev1.ConfigMap{ObjectMeta: named(name)})
		require.NoError(t, kube.ConfigMaps.EnsureAbsent(t.Context(), f.Client(), gone, "far", "copy", ""))
	}
	require.Nil(t, rig.Get(f.World, kube.ConfigMaps, "far", "copy"))
}

func TestEnsureConflictsIfTheOwnerChangedMeanwhile(t *testing.T) {
	f := newFamily(newWorld(t), kube.ConfigMaps)
	client := through(f.World, 1, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method == http.MethodPost {
			f.MergePatch(kube.ConfigMaps.Kind, namespace, "parent", `{"data":{"newer":"yes"}}`)
		}
		return next.RoundTrip(r)
	})
	_, err := kube.ConfigMaps.Ensure(t.Context(), client, f.owner, f.parse("{}"), "")
	require.True(t, apierrors.IsConflict(err), err)
}

func TestTheMarksOfVersion1StillOpen(t *testing.T) {
	f := newFamily(newWorld(t), kube.Services)
	const web = "spec: {selector: {app: web}, ports: [{name: http, port: 80}, {name: quic, port: 80, protocol: UDP}]}"
	f.ensure(web)
	golden, err := os.ReadFile("testdata/child-v1.json")
	require.NoError(t, err)
	marks := metav1.ObjectMeta{Labels: f.child().Labels, Annotations: f.child().Annotations}
	require.JSONEq(t, string(golden), jsonText(t, marks))

	for _, record := range []string{"null", `"damaged"`, `'{"version":2,"fields":{"spec":{"clusterIP":""}}}'`} {
		f.rival(merge, "metadata: {annotations: {lull.dev/fields: "+record+"}}")
		require.Equal(t, []string{"metadata.annotations[lull.dev/fields]"}, f.ensure(web), record)
	}
}
