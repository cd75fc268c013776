package release

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// podOf is the pod that the downward API describes. It exists in no cluster.
func podOf(deployment *appsv1.Deployment, namespace string) *corev1.Pod {
	template := deployment.Spec.Template
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	// Some operators find their Deployment by cutting two parts off their pod's name.
	pod.Name = deployment.Name + "-lull-plan"
	pod.Namespace = cmp.Or(deployment.Namespace, namespace, corev1.NamespaceDefault)
	return scheduled(pod)
}

// scheduled adds what the API server and the scheduler would.
func scheduled(pod *corev1.Pod) *corev1.Pod {
	pod.UID = "00000000-0000-4000-8000-000000000000"
	pod.Spec.NodeName = cmp.Or(pod.Spec.NodeName, "lull-plan")
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	return pod
}

func podField(pod *corev1.Pod, field string) (string, error) {
	switch field {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return formatMap(pod.Labels), nil
	case "metadata.annotations":
		return formatMap(pod.Annotations), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs":
		// The one address on which a program in the sandbox can listen.
		return "127.0.0.1", nil
	}
	if subscripted, ok := strings.CutSuffix(field, "']"); ok {
		switch of, key, _ := strings.Cut(subscripted, "['"); of {
		case "metadata.labels":
			return pod.Labels[key], nil
		case "metadata.annotations":
			return pod.Annotations[key], nil
		}
	}
	return "", fmt.Errorf("the downward API has no field %q", field)
}

func formatMap(values map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
	}
	return strings.Join(lines, "\n")
}

func (b *builder) resourceField(field *corev1.ResourceFieldSelector) (string, error) {
	containers := slices.Concat(b.pod.Spec.Containers, b.pod.Spec.InitContainers)
	wanted := cmp.Or(field.ContainerName, b.container.Name)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == wanted })
	if i < 0 {
		return "", fmt.Errorf("there is no container %q", wanted)
	}
	bound, text, _ := strings.Cut(field.Resource, ".")
	name := corev1.ResourceName(text)
	allocatable, known := nodeAllocatable()[name]
	if (bound != "limits" && bound != "requests") || (!known && !strings.HasPrefix(text, corev1.ResourceHugePagesPrefix)) {
		return "", fmt.Errorf("the downward API has no resource %q", field.Resource)
	}
	// A request defaults to the limit, and a limit to the pod's and then to what the node has.
	amount := containers[i].Resources.Limits[name]
	if request, set := containers[i].Resources.Requests[name]; set && bound == "requests" {
		amount = request
	}
	if bound == "limits" && amount.IsZero() && b.pod.Spec.Resources != nil {
		amount = b.pod.Spec.Resources.Limits[name]
	}
	if bound == "limits" && amount.IsZero() {
		amount = allocatable
	}
	divisor := field.Divisor
	if divisor.IsZero() {
		divisor = *resource.NewQuantity(1, resource.DecimalSI)
	}
	scale := resource.Scale(0)
	if name == corev1.ResourceCPU {
		scale = resource.Milli
	}
	return strconv.FormatFloat(math.Ceil(float64(amount.ScaledValue(scale))/float64(divisor.ScaledValue(scale))), 'f', 0, 64), nil
}

// nodeAllocatable stands in for a node's resources. Zero would not do, since GOMEMLIMIT is often set from a limit.
func nodeAllocatable() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory:           resource.MustParse("16Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
	}
}
