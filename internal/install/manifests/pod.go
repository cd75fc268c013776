package manifests

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/stored/record"
)

const (
	caBundleVolume = "ca-bundle"
	caBundlePath   = "/etc/lull/ca"
)

// podTemplate is a pod of one component, under that component's account. Its
// labels tell the sources that it is lull's own, and must wake nothing. With no
// image it runs the file's.
func (r renderer) podTemplate(component, image string, workload config.Workload, variables map[string]string) corev1.PodTemplateSpec {
	container := corev1.Container{
		Name: "lull", Image: cmp.Or(image, r.Image),
		Resources: corev1.ResourceRequirements{
			Requests: resourceList(workload.Resources.Requests), Limits: resourceList(workload.Resources.Limits),
		},
		SecurityContext: restricted(),
	}
	pod := corev1.PodSpec{
		ServiceAccountName: record.Name(component), EnableServiceLinks: new(false),
		NodeSelector: workload.NodeSelector, Tolerations: slices.Clone(workload.Tolerations),
		Affinity: workload.Affinity, PriorityClassName: workload.PriorityClassName,
	}
	if workload.CABundle != nil {
		// Go reads this folder besides the image's own file of certificates.
		variables = union(variables, map[string]string{config.CABundleVariable: caBundlePath})
		container.VolumeMounts = []corev1.VolumeMount{{Name: caBundleVolume, MountPath: caBundlePath, ReadOnly: true}}
		pod.Volumes = []corev1.Volume{{Name: caBundleVolume, VolumeSource: caBundleSource(*workload.CABundle)}}
	}
	container.Env = containerEnv(union(workload.Env, variables), workload.SecretEnv)
	pod.Containers = []corev1.Container{container}
	for _, secret := range r.ImagePullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	meta := objectMeta(component, "", "")
	meta.Labels, meta.Annotations = union(workload.Labels, meta.Labels), union(workload.Annotations)
	return corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod}
}

// restricted meets the Pod Security Standard of that name.
func restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// literal keeps the kubelet from expanding $(NAME). It reads $$ as $.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

func literalArgs(args []string) []string {
	var escaped []string
	for _, arg := range args {
		escaped = append(escaped, literal(arg))
	}
	return escaped
}

func containerEnv(values map[string]string, secrets map[string]config.SecretKey) []corev1.EnvVar {
	var variables []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variables = append(variables, corev1.EnvVar{Name: name, Value: literal(values[name])})
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		key := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secrets[name].Name}, Key: secrets[name].Key}
		variables = append(variables, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}})
	}
	return variables
}

// Environment is what a pod's process sees of the variables whose values its
// spec holds. Those from Secrets are left out.
func Environment(pod corev1.PodSpec) map[string]string {
	variables := map[string]string{}
	if len(pod.Containers) == 0 {
		return variables
	}
	for _, variable := range pod.Containers[0].Env {
		if variable.ValueFrom == nil {
			variables[variable.Name] = strings.ReplaceAll(variable.Value, "$$", "$")
		}
	}
	return variables
}

func caBundleSource(bundle config.CABundle) corev1.VolumeSource {
	var items []corev1.KeyToPath
	if bundle.Key != "" {
		items = []corev1.KeyToPath{{Key: bundle.Key, Path: bundle.Key}}
	}
	if bundle.Secret != "" {
		return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: bundle.Secret, Items: items}}
	}
	name := corev1.LocalObjectReference{Name: bundle.ConfigMap}
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: name, Items: items}}
}

func resourceList(quantities map[string]resource.Quantity) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, quantity := range quantities {
		list[corev1.ResourceName(name)] = quantity
	}
	return list
}

func probe(path string, port int32) *corev1.Probe {
	get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}}
}
