package flowconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	strictjson "sigs.k8s.io/json"
)

const (
	uftContainer = "uft"
	ddpVolume    = "iceddp"
)

// podTemplate is what pods take from FLOWCONFIG_TEMPLATE. Its parts are shared
// by every invocation, and never change.
type podTemplate struct {
	labels, annotations map[string]string
	spec                corev1.PodSpec
	// written is spec as the user wrote it, for the fingerprint.
	written tree
}

// UnmarshalText refuses a template that could make no pod (FC-2). Its errors
// name fields and lines, and never a value.
func (t *podTemplate) UnmarshalText(text []byte) error {
	document, err := readDocument(text)
	if err != nil {
		return err
	}
	if kind := document["kind"]; kind != nil && kind != "Pod" {
		return errors.New("its kind must be Pod")
	}
	// A pasted pod has one, which may have fields of a newer Kubernetes.
	delete(document, "status")
	root := withoutBlanks(document).(tree)
	pod, err := decodePod(root)
	if err != nil {
		return err
	}
	// Such a key is often part of a value, as in {value:secret}, so it goes unnamed.
	if _, err := decodePod(document); err != nil {
		return errors.New("it has an unknown field with no value: look for a stray comma, or a colon with no space after it")
	}
	if uftOf(&pod.Spec) == nil {
		return errors.New("it has no container named " + uftContainer + " under spec.containers")
	}
	*t = podTemplate{labels: pod.Labels, annotations: pod.Annotations, spec: pod.Spec, written: root["spec"].(tree)}
	// The scheduler must see the pod, to count the VFs that it claims.
	t.spec.NodeName = ""
	delete(t.written, "nodeName")
	return nil
}

func decodePod(root tree) (*corev1.Pod, error) {
	data, err := json.Marshal(root)
	if err != nil {
		return nil, errors.New("it has a number that is not finite")
	}
	var pod corev1.Pod
	unknown, err := strictjson.UnmarshalStrict(data, &pod)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s must be of type %s", mismatch.Field, mismatch.Type)
	}
	switch {
	case errors.Is(err, resource.ErrFormatWrong), errors.Is(err, resource.ErrNumeric), errors.Is(err, resource.ErrSuffix):
		return nil, errors.New("it has a malformed quantity: write one like 500m or 2Gi")
	case err != nil:
		return nil, errors.New("it has a value that does not fit its field in a Pod")
	case len(unknown) > 0:
		return nil, fmt.Errorf("it has an %.200s", unknown[0].Error())
	}
	return &pod, nil
}

// withDDPVolume declares the DDP volume if it is mounted and not declared.
func (t podTemplate) withDDPVolume(path string) podTemplate {
	declared := slices.ContainsFunc(t.spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == ddpVolume })
	mounted := slices.ContainsFunc(slices.Concat(t.spec.InitContainers, t.spec.Containers), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == ddpVolume })
	})
	if declared || !mounted {
		return t
	}
	t.spec.Volumes = append(slices.Clip(t.spec.Volumes), corev1.Volume{
		Name: ddpVolume, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}},
	})
	volumes, _ := t.written["volumes"].([]any)
	t.written = maps.Clone(t.written)
	t.written["volumes"] = append(slices.Clip(volumes), tree{"name": ddpVolume, "hostPath": tree{"path": path}})
	return t
}

// uftOf finds the container that claims the VFs, or nil.
func uftOf(spec *corev1.PodSpec) *corev1.Container {
	for i := range spec.Containers {
		if spec.Containers[i].Name == uftContainer {
			return &spec.Containers[i]
		}
	}
	return nil
}
