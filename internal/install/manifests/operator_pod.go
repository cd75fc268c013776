package manifests

import (
	"cmp"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/runtime/service"
)

// What lull adds to an operator's pod.
const (
	// operatorPort is not 8080, where many operators serve their metrics.
	operatorPort = 18080

	// programName is that of the init container, and of the volume that it fills.
	programName     = "lull-program"
	programDir      = "/lull"
	programPath     = programDir + "/lull"
	accountVolume   = "lull-account"
	accountDir      = "/var/run/secrets/lull.dev/account"
	inClusterVolume = "lull-in-cluster"

	// ownMemory is for lull's process, which shares the operator's container.
	ownMemory = "35Mi"
)

// operatorPod runs an operator under `lull serve`. Its container comes first.
func (r renderer) operatorPod(fn config.Resolved, variables map[string]string) corev1.PodTemplateSpec {
	pod := r.podTemplate(fn.Name, fn.Image, r.OperatorWorkload(fn), nil)
	if fn.Release != nil {
		pod = overlay(deployedPod(fn), pod)
		for _, key := range fn.Withheld {
			delete(pod.Labels, key)
		}
	}
	container := &pod.Spec.Containers[0]
	// fn has no keys of lull.yaml if it was worked out from the cluster.
	keys := cmp.Or(fn.Operator, &config.Operator{})
	if len(container.Command) == 0 {
		container.Command = literalArgs(fn.Command())
	}
	container.Command = slices.Concat([]string{programPath, "serve", "--"}, container.Command)
	container.Args = append(container.Args, literalArgs(keys.Args)...)
	container.Ports = []corev1.ContainerPort{{ContainerPort: operatorPort}}
	container.Env = append(container.Env, containerEnv(union(variables, map[string]string{service.AccountVariable: accountDir}), nil)...)
	container.VolumeMounts = append(container.VolumeMounts,
		corev1.VolumeMount{Name: programName, MountPath: programDir, ReadOnly: true},
		corev1.VolumeMount{Name: accountVolume, MountPath: accountDir, ReadOnly: true},
		corev1.VolumeMount{Name: inClusterVolume, MountPath: service.InClusterDir})
	makeRoom(container.Resources)
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, r.programCopier(pod.Spec))
	pod.Spec.Volumes = append(pod.Spec.Volumes,
		corev1.Volume{Name: programName, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		corev1.Volume{Name: accountVolume, VolumeSource: accountSource()},
		corev1.Volume{Name: inClusterVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}})
	return pod
}

// overlay puts what lull.yaml asks for, which is in asked, over the Deployment's pod.
func overlay(pod, asked corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	// The operator's Services and policies often select by its own name label, so that stays.
	named := map[string]string{NameLabel: cmp.Or(pod.Labels[NameLabel], asked.Labels[NameLabel])}
	pod.Labels, pod.Annotations = union(pod.Labels, asked.Labels, named), union(pod.Annotations, asked.Annotations)

	spec := &pod.Spec
	spec.NodeSelector = union(spec.NodeSelector, asked.Spec.NodeSelector)
	if asked.Spec.Tolerations != nil {
		spec.Tolerations = asked.Spec.Tolerations
	}
	spec.Affinity = cmp.Or(asked.Spec.Affinity, spec.Affinity)
	spec.PriorityClassName = cmp.Or(asked.Spec.PriorityClassName, spec.PriorityClassName)
	spec.Volumes = append(spec.Volumes, asked.Spec.Volumes...)
	for _, secret := range asked.Spec.ImagePullSecrets {
		if !slices.Contains(spec.ImagePullSecrets, secret) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
		}
	}

	container, wanted := &spec.Containers[0], asked.Spec.Containers[0]
	container.Image = wanted.Image
	container.VolumeMounts = append(container.VolumeMounts, wanted.VolumeMounts...)
	container.Resources.Requests = withAmounts(container.Resources.Requests, wanted.Resources.Requests)
	container.Resources.Limits = withAmounts(container.Resources.Limits, wanted.Resources.Limits)
	for _, variable := range wanted.Env {
		// In place, since a later variable may refer to it.
		replaced := false
		for i := range container.Env {
			if container.Env[i].Name == variable.Name {
				container.Env[i], replaced = variable, true
			}
		}
		if !replaced {
			container.Env = append(container.Env, variable)
		}
	}
	return pod
}

func withAmounts(lower, upper corev1.ResourceList) corev1.ResourceList {
	both := corev1.ResourceList{}
	maps.Copy(both, lower)
	maps.Copy(both, upper)
	return both
}

// makeRoom adds lull's own memory to the limit. It also raises a request that equals the limit, so that the pod keeps its QoS class.
func makeRoom(resources corev1.ResourceRequirements) {
	limit, limited := resources.Limits[corev1.ResourceMemory]
	if !limited || limit.IsZero() {
		return
	}
	raised := limit.DeepCopy()
	raised.Add(resource.MustParse(ownMemory))
	if resources.Requests.Memory().Cmp(limit) == 0 {
		resources.Requests[corev1.ResourceMemory] = raised
	}
	resources.Limits[corev1.ResourceMemory] = raised
}

// programCopier runs as the operator's user, if the pod names one. With the operator's
// resources it meets the same quotas, and adds nothing to what the pod asks for.
func (r renderer) programCopier(pod corev1.PodSpec) corev1.Container {
	operator, security := pod.Containers[0], restricted()
	own, shared := cmp.Or(operator.SecurityContext, &corev1.SecurityContext{}), cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	security.RunAsUser, security.RunAsGroup = own.RunAsUser, own.RunAsGroup
	if user := cmp.Or(own.RunAsUser, shared.RunAsUser); user != nil && *user == 0 {
		security.RunAsNonRoot = new(false)
	}
	return corev1.Container{
		Name: programName, Image: cmp.Or(r.SharedImage, r.Image), Args: []string{"copy-self", programPath},
		Resources: *operator.Resources.DeepCopy(), SecurityContext: security,
		VolumeMounts: []corev1.VolumeMount{{Name: programName, MountPath: programDir}},
	}
}

// accountSource is what Kubernetes would mount at [service.InClusterDir].
func accountSource() corev1.VolumeSource {
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}},
		{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
			Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: corev1.ServiceAccountRootCAKey}},
		}},
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{
			{Path: corev1.ServiceAccountNamespaceKey, FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
		}}},
	}}}
}

// projectsToken reports whether a mount is the account's own, written out by hand.
func projectsToken(mount corev1.VolumeMount, volume corev1.Volume) bool {
	return path.Clean(mount.MountPath) == service.InClusterDir && volume.Projected != nil &&
		slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil })
}
