package kube_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// specOf has the same mark for every address and port that the server allocates.
func specOf[T any](f family[T]) string {
	child := f.child()
	if service, ok := any(child).(*corev1.Service); ok {
		if service.Spec.ClusterIP != "" {
			service.Spec.ClusterIP, service.Spec.ClusterIPs = "allocated", nil
		}
		service.Spec.HealthCheckNodePort = min(service.Spec.HealthCheckNodePort, 1)
		for i, port := range service.Spec.Ports {
			service.Spec.Ports[i].NodePort = min(port.NodePort, 1)
		}
	}
	root, err := runtime.DefaultUnstructuredConverter.ToUnstructured(child)
	require.NoError(f, err)
	return jsonText(f, root["spec"])
}

// endsAsCreated takes a child from each of its forms to each other one.
func endsAsCreated[T any](w *rig.World, kind kube.Resource[T], forms ...string) {
	f := newFamily(w, kind)
	ensure := func(form string) (changes int) {
		client := f.Client()
		_, err := kind.Ensure(f.Context(), client, f.owner, f.parse(form), "")
		require.NoError(f, err, form)
		return len(client.Changes())
	}
	created := map[string]string{}
	for _, form := range forms {
		ensure(form)
		created[form] = specOf(f)
		f.Remove(kind.Kind, namespace, "child")
	}
	for i, from := range forms {
		ensure(from)
		for _, to := range forms[i+1:] {
			for _, step := range [][2]string{{from, to}, {to, from}} {
				ensure(step[1])
				if spec := specOf(f); spec != created[step[1]] {
					f.Errorf("from %s\nto %s\ngives %s\nand a create %s", step[0], step[1], spec, created[step[1]])
				}
				require.Zero(f, ensure(step[1]), "a second pass wrote")
			}
		}
		f.Remove(kind.Kind, namespace, "child")
	}
}

func workload(spec, pod, container string) string {
	return `{spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, ` +
		container + `}], ` + pod + `}}, ` + spec + `}}`
}

func TestAChangedChildEndsAsAFreshOneWould(t *testing.T) {
	w := newWorld(t)
	endsAsCreated(w, kube.Deployments,
		workload("", "", "image: 'web:1'"),
		workload("strategy: {type: Recreate}", "serviceAccountName: admin", "image: 'web:latest'"),
		workload("strategy: {rollingUpdate: {maxSurge: 3}}", "serviceAccount: old, volumes: [{name: v}]", "image: web, imagePullPolicy: Never"),
		workload("", "hostNetwork: true, volumes: [{name: v, image: {reference: 'data:1'}}]",
			"image: web, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}, livenessProbe: {httpGet: {port: 80}}"),
		workload("replicas: 0", "volumes: [{name: v, image: {reference: 'data:latest'}}]", "image: 'web:2', livenessProbe: {tcpSocket: {port: 80}}"),
	)
	endsAsCreated(w, kube.BuiltIn[appsv1.StatefulSet](),
		workload("", "", "image: web"),
		workload("updateStrategy: {type: RollingUpdate}", "", "image: web"),
		workload("updateStrategy: {type: OnDelete}", "serviceAccountName: admin", "image: 'web:1'"),
	)
	job := func(pod string) string {
		return `{spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}], ` + pod + `}}}}}}`
	}
	endsAsCreated(w, kube.BuiltIn[batchv1.CronJob](), job(""), job("serviceAccountName: admin"))
	endsAsCreated(w, kube.Services,
		"spec: {ports: [{port: 80}]}",
		"spec: {type: NodePort, sessionAffinity: ClientIP, ports: [{port: 80, targetPort: 8080}]}",
		"spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 81}]}",
		"spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 81}]}",
		"spec: {type: ExternalName, externalName: example.com}",
		"spec: {ipFamilyPolicy: PreferDualStack, internalTrafficPolicy: Local, externalIPs: [192.0.2.1], ports: [{port: 80}]}",
	)
	endsAsCreated(w, kube.BuiltIn[networkingv1.NetworkPolicy](), "spec: {}", "spec: {egress: [{ports: [{port: 53}]}]}")
	endsAsCreated(w, kube.BuiltIn[corev1.LimitRange](),
		"spec: {limits: [{type: Container, max: {cpu: 1}}]}", "spec: {limits: [{type: Container, max: {cpu: 2}}]}")
	const scaler = "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "
	endsAsCreated(w, kube.BuiltIn[autoscalingv2.HorizontalPodAutoscaler](), scaler+"}", scaler+"behavior: {scaleUp: {selectPolicy: Min}}}")
}

func TestAChangedChildKeepsWhatOthersSet(t *testing.T) {
	f := newFamily(newWorld(t), kube.Deployments)
	f.ensure(workload("", "securityContext: {runAsUser: 7}", "image: 'web:1'"))
	f.rival(strategic, containers("{name: web, imagePullPolicy: Never}"))
	f.rival(merge, "spec: {revisionHistoryLimit: 2, template: {spec: {securityContext: {fsGroup: 9}}}}")
	paths := f.ensure(workload("", "", "image: 'web:latest'"))
	require.Equal(t, []string{"spec.template.spec.containers[name=web].image", "spec.template.spec.securityContext.runAsUser"}, paths)
	child := f.child()
	require.Equal(t, corev1.PullNever, webContainer(child).ImagePullPolicy)
	require.EqualValues(t, 2, *child.Spec.RevisionHistoryLimit)
	require.Equal(t, &corev1.PodSecurityContext{FSGroup: new(int64(9))}, child.Spec.Template.Spec.SecurityContext)
}

func TestADefaultThatCannotChangeStays(t *testing.T) {
	f := newFamily(newWorld(t), kube.Pods)
	f.ensure("spec: {containers: [{name: a, image: 'a:1'}]}")
	f.ensure("spec: {containers: [{name: a, image: 'a:latest'}]}")
	require.Equal(t, "a:latest", f.child().Spec.Containers[0].Image)
}

func TestPatchRemovesAnAccount(t *testing.T) {
	f := newFamily(newWorld(t), kube.Deployments)
	for _, edit := range []kube.Edit{{}, {Strategic: true}} {
		f.ensure(workload("", "serviceAccountName: admin", "image: web"))
		patched, err := edited(f.World, kube.Deployments, f.Client(), f.child(), edit, func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.ServiceAccountName = ""
		})
		require.NoError(t, err)
		require.Empty(t, patched.Spec.Template.Spec.ServiceAccountName)
	}
}

func TestPatchSendsNoStringDataThatIsStored(t *testing.T) {
	f := newFamily(newWorld(t), kube.Secrets)
	f.ensure("stringData: {key: same}")
	client := f.Client()
	_, err := edited(f.World, kube.Secrets, client, f.child(), kube.Edit{}, func(s *corev1.Secret) {
		s.StringData = map[string]string{"key": "same"}
	})
	require.NoError(t, err)
	require.Empty(t, client.Changes())
}
