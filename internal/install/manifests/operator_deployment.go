package manifests

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/service"
)

// deployedPod is the Deployment's pod in the form that Serving takes, with the operator's
// container first. It lacks only what Serving decides for itself, and what has no effect.
func deployedPod(fn config.Resolved) corev1.PodTemplateSpec {
	template := fn.Release.Deployment.Spec.Template.DeepCopy()
	pod := template.Spec
	at := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == fn.Release.Container().Name })
	pod.Containers = slices.Concat(pod.Containers[at:at+1], pod.Containers[:at], pod.Containers[at+1:])
	pod.ServiceAccountName, pod.DeprecatedServiceAccount = fn.Hosted.Account, ""
	pod.ImagePullSecrets = fn.Release.PullSecrets()
	pod.TerminationGracePeriodSeconds, pod.RestartPolicy, pod.Priority, pod.PreemptionPolicy, pod.OS = nil, "", nil, nil, nil
	dropDefaults(&pod)

	volumes := map[string]corev1.Volume{}
	for i, volume := range pod.Volumes {
		if api := volume.DownwardAPI; api != nil {
			pod.Volumes[i].VolumeSource = corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
				DefaultMode: api.DefaultMode, Sources: []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: api.Items}}},
			}}
		}
		volumes[volume.Name] = pod.Volumes[i]
	}
	operator := &pod.Containers[0]
	operator.VolumeMounts = slices.DeleteFunc(operator.VolumeMounts, func(mount corev1.VolumeMount) bool { return projectsToken(mount, volumes[mount.Name]) })
	mounted := map[string]bool{}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			c := &containers[i]
			c.Ports, c.ReadinessProbe, c.LivenessProbe, c.StartupProbe = nil, nil, nil, nil
			c.Stdin, c.StdinOnce, c.TTY, c.ResizePolicy = false, false, false, nil
			if c.Lifecycle != nil && *c.Lifecycle == (corev1.Lifecycle{}) {
				c.Lifecycle = nil
			}
			for j, mount := range c.VolumeMounts {
				mounted[mount.Name] = true
				// The kubelet makes these read-only anyway, and Serving wants it said.
				if volume := volumes[mount.Name]; volume.Secret != nil || volume.ConfigMap != nil || volume.Projected != nil {
					c.VolumeMounts[j].ReadOnly = true
				}
			}
		}
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume corev1.Volume) bool { return !mounted[volume.Name] })
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations}, Spec: pod}
}

// dropDefaults clears what only repeats Kubernetes' default, for which Serving would want a flag.
func dropDefaults(pod *corev1.PodSpec) {
	dropIf(&pod.AutomountServiceAccountToken, true)
	dropIf(&pod.HostUsers, true)
	dropIf(&pod.ShareProcessNamespace, false)
	dropIf(&pod.Affinity, corev1.Affinity{})
	dropIf(&pod.DNSConfig, corev1.PodDNSConfig{})
	if pod.SecurityContext != nil {
		// It only saves time on a large volume.
		pod.SecurityContext.FSGroupChangePolicy = nil
	}
	dropIf(&pod.SecurityContext, corev1.PodSecurityContext{})
	if pod.DNSPolicy == corev1.DNSClusterFirst {
		pod.DNSPolicy = ""
	}
	if pod.SchedulerName == corev1.DefaultSchedulerName {
		pod.SchedulerName = ""
	}
	// Serving's default is the opposite.
	if pod.EnableServiceLinks == nil {
		pod.EnableServiceLinks = new(true)
	}
}

func dropIf[T any](field **T, usual T) {
	if *field != nil && reflect.DeepEqual(**field, usual) {
		*field = nil
	}
}

// checkOperator refuses a pod that Serving would, or that would not work under lull.
func checkOperator(fn config.Resolved, pod corev1.PodSpec) error {
	if fn.Release == nil {
		return nil
	}
	if len(fn.Command()) == 0 {
		return errors.New("its Deployment leaves the command to the image, which rendering does not read: set operator.command to the image's entrypoint")
	}
	refused := slices.Concat(knative.Admit(pod).Refused, takenPorts(fn.Release.Deployment.Spec.Template.Spec), takenNames(fn, pod))
	if len(refused) > 0 {
		return fmt.Errorf("a Knative Service cannot carry this of the Deployment %q, so change it in the manifests: %s",
			fn.Hosted.Deployment, strings.Join(slices.Compact(slices.Sorted(slices.Values(refused))), "; "))
	}
	resources := pod.Containers[0].Resources
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		request := resources.Requests[name]
		if limit, limited := resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			return fmt.Errorf("its request of %s, %s, is over its limit, %s: set both under resources", name, request.String(), limit.String())
		}
	}
	services, err := release.Beside[corev1.Service](fn.Release, "", "Service")
	if slices.ContainsFunc(services, func(s corev1.Service) bool { return s.Name == fn.Name }) {
		return errors.New("its manifests have a Service of this name, which Knative needs for its own: give the function another name")
	}
	return err
}

func takenPorts(pod corev1.PodSpec) (taken []string) {
	for _, c := range pod.Containers {
		for _, port := range c.Ports {
			switch at := fmt.Sprintf("containers[%q].ports[%d]", c.Name, port.ContainerPort); {
			case knative.IsSidecarPort(port.ContainerPort):
				taken = append(taken, at+", which Knative's sidecar takes")
			case port.ContainerPort == operatorPort:
				taken = append(taken, at+", which lull takes")
			case port.HostPort != 0:
				taken = append(taken, at+".hostPort")
			}
		}
	}
	return taken
}

// takenNames lists the Deployment's variables, mounts and names that clash with lull's, and any flag that would bypass lull's proxy.
func takenNames(fn config.Resolved, pod corev1.PodSpec) (taken []string) {
	own := fn.Release.Container()
	prefix := fmt.Sprintf("containers[%q].", own.Name)
	for _, variable := range own.Env {
		if config.IsReservedVariable(variable.Name) {
			taken = append(taken, fmt.Sprintf("%senv[%q]", prefix, variable.Name))
		}
	}
	operator := pod.Containers[0]
	for _, arg := range slices.Concat(operator.Command, operator.Args) {
		if flag, value, hasValue := strings.Cut(arg, "="); (flag == "--kubeconfig" || flag == "-kubeconfig") && (!hasValue || value != "") {
			taken = append(taken, prefix+"args: --kubeconfig, which leads past lull's proxy")
		}
	}
	for _, mount := range operator.VolumeMounts {
		isOurs := slices.Contains([]string{programName, accountVolume, inClusterVolume}, mount.Name)
		for _, dir := range []string{programDir, accountDir, service.InClusterDir} {
			if !isOurs && strings.HasPrefix(path.Clean(mount.MountPath)+"/", dir+"/") {
				taken = append(taken, fmt.Sprintf("%svolumeMounts[%q], which lull takes", prefix, mount.MountPath))
			}
		}
	}
	seen := map[string]bool{}
	claim := func(name string) {
		if seen[name] {
			taken = append(taken, name+", whose name is taken")
		}
		seen[name] = true
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		claim(fmt.Sprintf("containers[%q]", c.Name))
	}
	for _, volume := range pod.Volumes {
		claim(fmt.Sprintf("volumes[%q]", volume.Name))
	}
	return taken
}
