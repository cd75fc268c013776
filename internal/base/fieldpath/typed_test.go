package fieldpath_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/fieldpath"
)

func TestSelectInAgreesWithSelectOnTheJSON(t *testing.T) {
	when := metav1.NewTime(time.Unix(1e9, 0))
	full := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: "web", Generation: 3, CreationTimestamp: when, DeletionTimestamp: &when,
			Labels: map[string]string{"a.io/b": ""}, Finalizers: []string{"x", "y"},
		},
		Spec: corev1.PodSpec{
			NodeName: "n1", Priority: new(int32(0)), SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(7))},
			Overhead:   corev1.ResourceList{"cpu": resource.MustParse("250m")},
			Containers: []corev1.Container{{Name: "main"}, {Name: "side"}},
			Volumes:    []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/v"}}}},
		},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "Ready", Status: "True"}, {Type: "Other", Status: "False"}}},
	}
	empty := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Finalizers: []string{}}}
	present := []string{
		"kind", "metadata", "metadata.generation", "metadata.creationTimestamp", "metadata.deletionTimestamp",
		"metadata.labels", "metadata.labels[a.io/b]", "metadata.finalizers", "metadata.finalizers[*]",
		"spec.nodeName", "spec.priority", "spec.securityContext.runAsUser", "spec.overhead.cpu", "spec.containers",
		"spec.containers[*].name", "spec.volumes[name=v].hostPath.path", "status", "status.conditions[type=Ready].status",
	}
	absent := []string{"nothing", "spec.hostNetwork", "spec.affinity.nodeAffinity", "spec.nodeName.x", "spec[*]", "metadata.deletionTimestamp.Time"}

	check := func(pod *corev1.Pod, text string) []any {
		data, err := json.Marshal(pod)
		require.NoError(t, err)
		var decoded any
		require.NoError(t, json.Unmarshal(data, &decoded))
		path, err := fieldpath.Parse(text)
		require.NoError(t, err)
		values, err := path.SelectIn(pod)
		require.NoError(t, err)
		require.Equal(t, path.Select(decoded), values, text)
		return values
	}
	for _, text := range present {
		require.NotEmpty(t, check(full, text), text)
		check(empty, text)
	}
	for _, text := range absent {
		require.Empty(t, check(full, text), text)
	}
}
