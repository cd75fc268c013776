package knfunc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/knative"
)

// fromService leaves out the image, which is a flag. It refuses a Service whose
// pods would not work as func starts them, before the patch.
func fromService(service *knative.Service) (File, error) {
	pod := service.Spec.Template.Spec.PodSpec
	f := File{
		SpecVersion: "0.36.0", Name: service.Name, Runtime: "go", Namespace: service.Namespace,
		// Without a date, func takes the folder for no function. Any date will do.
		Created: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC),
		// In cloudevent mode, func would choose the status and body of an answer.
		Invoke: "http",
	}
	// The go command may then raise the versions that func's scaffolding pins, which
	// are older than ours. func's builders do not tidy.
	f.Build.Envs = []Env{{"GOFLAGS", "-mod=mod"}}
	f.Deploy.ServiceAccountName, f.Deploy.Annotations = pod.ServiceAccountName, service.Annotations
	for _, key := range slices.Sorted(maps.Keys(service.Labels)) {
		f.Deploy.Labels = append(f.Deploy.Labels, Label{key, service.Labels[key]})
	}
	var err error
	f.patch, err = patchOf(service)
	err = cmp.Or(
		err,
		requireUnplaced(pod),
		f.setEnvs(pod.Containers[0].Env),
		f.setVolumes(pod),
		f.setPullSecret(pod.ImagePullSecrets),
		f.setScale(service.Spec.Template.Annotations),
		f.setResources(pod.Containers[0].Resources),
	)
	return f, err
}

func requireUnplaced(pod corev1.PodSpec) error {
	var key string
	switch {
	case len(pod.NodeSelector) > 0:
		key = "nodeSelector"
	case len(pod.Tolerations) > 0:
		key = "tolerations"
	case pod.Affinity != nil:
		key = "affinity"
	case pod.PriorityClassName != "":
		key = "priorityClassName"
	default:
		return nil
	}
	return fmt.Errorf("func.yaml cannot hold %s", key)
}

func (f *File) setEnvs(variables []corev1.EnvVar) error {
	for _, variable := range variables {
		if strings.HasPrefix(variable.Value, "{{") {
			return fmt.Errorf("%s starts with {{, which func takes for a template", variable.Name)
		}
		if variable.ValueFrom != nil {
			secret := variable.ValueFrom.SecretKeyRef
			if strings.Contains(secret.Name, ".") || strings.Contains(secret.Name, "--") {
				return fmt.Errorf("secretEnv.%s names a Secret with a dot or two dashes in a row, which func refuses", variable.Name)
			}
			variable.Value = fmt.Sprintf("{{ secret:%s:%s }}", secret.Name, secret.Key)
		}
		f.Run.Envs = append(f.Run.Envs, Env{variable.Name, variable.Value})
	}
	return nil
}

func (f *File) setVolumes(pod corev1.PodSpec) error {
	for i, source := range pod.Volumes {
		volume := Volume{Path: pod.Containers[0].VolumeMounts[i].MountPath}
		var items []corev1.KeyToPath
		if source.Secret != nil {
			volume.Secret, items = source.Secret.SecretName, source.Secret.Items
		} else {
			volume.ConfigMap, items = source.ConfigMap.Name, source.ConfigMap.Items
		}
		if len(items) > 0 {
			return errors.New("caBundle has a key, and func.yaml can only mount every key")
		}
		f.Run.Volumes = append(f.Run.Volumes, volume)
	}
	return nil
}

func (f *File) setPullSecret(secrets []corev1.LocalObjectReference) error {
	if len(secrets) > 1 {
		return errors.New("imagePullSecrets has several, and func.yaml holds one")
	}
	for _, secret := range secrets {
		f.Deploy.ImagePullSecret = secret.Name
	}
	return nil
}

func (f *File) setScale(annotations map[string]string) error {
	scale := &f.Deploy.Options.Scale
	for key, field := range map[string]*int{knative.MinScale: &scale.Min, knative.MaxScale: &scale.Max, knative.Target: &scale.Target} {
		number, err := strconv.Atoi(annotations[key])
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		*field = number
	}
	return nil
}

func (f *File) setResources(resources corev1.ResourceRequirements) error {
	requests, requestsErr := quantities("requests", resources.Requests)
	limits, limitsErr := quantities("limits", resources.Limits)
	f.Deploy.Options.Resources = Resources{Requests: requests, Limits: limits}
	return cmp.Or(requestsErr, limitsErr)
}

func quantities(field string, list corev1.ResourceList) (map[string]string, error) {
	texts := map[string]string{}
	for name, quantity := range list {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			return nil, fmt.Errorf("resources.%s has %s, and func.yaml holds only cpu and memory", field, name)
		}
		texts[string(name)] = quantity.String()
	}
	return texts, nil
}
