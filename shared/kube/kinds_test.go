package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// repairs makes a child, lets a rival change it, and requires that only paths are written.
func repairs[T any](w *rig.World, kind kube.Resource[T], want, rival string, paths ...string) {
	w.Helper()
	f := newFamily(w, kind)
	require.NotEmpty(w, f.ensure(want), kind.Name)
	f.rival(merge, "metadata: {labels: {theirs: x}}")
	require.Empty(w, f.ensure(want), kind.Name)
	f.rival(merge, rival)
	require.Equal(w, paths, f.ensure(want), kind.Name)

	listed, err := kind.List(w.Context(), w.Client(), kube.Query{Labels: "theirs=x"})
	require.NoError(w, err)
	require.Len(w, listed, 1, kind.Name)
	require.NoError(w, kind.EnsureAbsent(w.Context(), w.Client(), f.owner, "", "child", ""))
}

func TestAChildOfAnyKindIsRepaired(t *testing.T) {
	w := newWorld(t)
	installProxies(w)
	const template = "{metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}], restartPolicy: "
	const claim = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}"

	repairs(w, kube.Secrets, "stringData: {key: value}", "data: {key: b3RoZXI=}", "data.key")
	repairs(w, kube.BuiltIn[batchv1.Job](), "spec: {parallelism: 2, template: "+template+"Never}}}", "spec: {parallelism: 3}", "spec.parallelism")
	repairs(w, kube.BuiltIn[appsv1.StatefulSet](),
		"spec: {replicas: 0, selector: {matchLabels: {app: a}}, template: "+template+"Always}}, "+
			"volumeClaimTemplates: [{metadata: {name: data}, spec: "+claim+"}]}",
		"spec: {replicas: 1}", "spec.replicas")
	repairs(w, kube.BuiltIn[corev1.PersistentVolumeClaim](),
		"{metadata: {labels: {tier: fast}}, spec: "+claim+"}", "metadata: {labels: {tier: null}}", "metadata.labels.tier")
	repairs(w, kube.BuiltIn[networkingv1.Ingress](), "spec: {rules: [{host: a.example.com}]}", "spec: {rules: [{host: b.example.com}]}", "spec.rules")
	repairs(w, kube.BuiltIn[networkingv1.NetworkPolicy](), "spec: {ingress: [{from: [{podSelector: {}}]}]}",
		"spec: {ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}", "spec.ingress")
	repairs(w, kube.BuiltIn[rbacv1.RoleBinding](), "{roleRef: {kind: Role, name: r}, subjects: [{kind: Group, name: team}]}",
		"subjects: [{kind: Group, name: team}, {kind: User, name: guest}]", "subjects[name=guest].apiGroup", "subjects[name=guest].kind")
	repairs(w, kube.BuiltIn[autoscalingv2.HorizontalPodAutoscaler](),
		"spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}", "spec: {maxReplicas: 9}", "spec.maxReplicas")
	repairs(w, kube.BuiltIn[storagev1.StorageClass](), "{provisioner: example.com/p, allowVolumeExpansion: false}",
		"allowVolumeExpansion: true", "allowVolumeExpansion")
	repairs(w, proxies, "spec: {enabled: false, routes: [{host: a}]}", "spec: {enabled: true}", "spec.enabled")
	repairs(w, kube.Resource[unstructured.Unstructured]{Kind: kube.BuiltIn[corev1.LimitRange]().Kind},
		"{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: 1000m}}]}}",
		"spec: {limits: []}", "spec.limits[type=Container].max.cpu")
}

func TestAValueThatTheServerTracksInPartsIsRepaired(t *testing.T) {
	w := newWorld(t)
	installProxies(w)
	f := newFamily(w, proxies)
	const want = "spec: {nodeSelector: {zone: a}, listeners: [{host: a}, {host: b, methods: [PUT]}]}"
	f.ensure(want)
	made := f.child().Spec
	for _, change := range []string{
		"{op: replace, path: /spec/nodeSelector/zone, value: b}",
		"{op: add, path: /spec/nodeSelector/rack, value: r}",
		"{op: replace, path: /spec/listeners/1/methods, value: [POST]}",
		"{op: remove, path: /spec/listeners/1}",
		"{op: remove, path: /spec/listeners/1/methods}",
	} {
		f.rival(types.JSONPatchType, "["+change+"]")
		f.ensure(want)
		require.Equal(t, made, f.child().Spec, change)
	}
}

func TestAFieldLeavesAnItemOfAListThatIsOneValue(t *testing.T) {
	f := newFamily(newWorld(t), kube.BuiltIn[networkingv1.NetworkPolicy]())
	f.ensure("spec: {ingress: [{ports: [{port: 80, endPort: 90}]}, {ports: [{port: 443}]}]}")
	f.ensure("spec: {ingress: [{ports: [{port: 443}]}, {ports: [{port: 80}]}]}")
	want := `[{"ports":[{"protocol":"TCP","port":443}]},{"ports":[{"protocol":"TCP","port":80}]}]`
	require.JSONEq(t, want, jsonText(t, f.child().Spec.Ingress))
}

func TestAPlanKnowsThatAStatusNeedsItsSubresource(t *testing.T) {
	w := newWorld(t)
	ingresses := kube.BuiltIn[networkingv1.Ingress]()
	spec := networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{{Host: "a.example.com"}}}
	ingress := rig.Create(w, ingresses, &networkingv1.Ingress{ObjectMeta: named("i"), Spec: spec})
	assign := func(i *networkingv1.Ingress) {
		i.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "192.0.2.1"}}
	}
	for addresses, edit := range []kube.Edit{{}, {Status: true}} {
		for _, mode := range []kube.Mode{kube.Plan, kube.Apply} {
			patched, err := edited(w, ingresses, clientIn(w, mode), ingress, edit, assign)
			require.NoError(t, err)
			require.Len(t, patched.Status.LoadBalancer.Ingress, addresses, mode)
			ingress.ResourceVersion = patched.ResourceVersion
		}
	}
}
