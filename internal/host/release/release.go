// Package release reads the manifests that install an operator, and says how
// the kubelet would run its container.
package release

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/base/objectfile"
)

const defaultContainer = "kubectl.kubernetes.io/default-container"

// Release is an operator's manifests.
type Release struct {
	// Objects are all of them in order, with the Deployment.
	Objects []objectfile.Object
	// Deployment runs the operator. Its namespace may be empty.
	Deployment *appsv1.Deployment

	container *corev1.Container
	// namespace is the one that the caller named with the Deployment.
	namespace string
}

// Read reads files of manifests. The path "-" is standard input, and a folder
// stands for the .yaml, .yml and .json files directly in it. Where there are
// several Deployments, deployment is the operator's, as NAME or NAMESPACE/NAME.
func Read(paths []string, deployment string) (*Release, error) {
	objects, err := readAll(paths, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	return Of(objects, deployment)
}

// Of is [Read] for objects in hand.
func Of(objects []objectfile.Object, deployment string) (*Release, error) {
	object, err := chooseDeployment(objects, deployment)
	if err != nil {
		return nil, err
	}
	chosen, err := objectfile.Decode[*appsv1.Deployment](object)
	if err != nil {
		return nil, err
	}
	container, err := chooseContainer(&chosen.Spec.Template)
	if err != nil {
		return nil, fmt.Errorf("%s: Deployment %q %w", object.Position, chosen.Name, err)
	}
	if strings.Contains(container.Image, "{{") {
		return nil, notRendered(object.Position.String())
	}
	namespace, _ := path.Split(deployment)
	return &Release{Objects: objects, Deployment: chosen, container: container, namespace: strings.TrimSuffix(namespace, "/")}, nil
}

// Image is that of the operator's container.
func (r *Release) Image() string { return r.container.Image }

// Container is the operator's, among the Deployment's. Callers must not change it.
func (r *Release) Container() *corev1.Container { return r.container }

func chooseDeployment(objects []objectfile.Object, wanted string) (objectfile.Object, error) {
	var all, matching, workloads []string
	var chosen objectfile.Object
	for _, object := range objects {
		if object.GroupVersionKind().Group != appsv1.GroupName {
			continue
		}
		if object.GetKind() != "Deployment" {
			workloads = append(workloads, object.GetKind()+" "+object.GetName())
			continue
		}
		name := path.Join(object.GetNamespace(), object.GetName())
		all = appendNew(all, name)
		// Of two copies of one, the later is what applying them leaves.
		if wanted == "" || wanted == name || wanted == object.GetName() || path.Base(wanted) == name {
			matching, chosen = appendNew(matching, name), object
		}
	}
	switch {
	case len(objects) == 0:
		return chosen, errors.New("the manifests are empty, so they have no Deployment")
	case len(all) == 0 && len(workloads) > 0:
		return chosen, fmt.Errorf("the manifests have no Deployment, only %s: lull runs an operator from its Deployment, or as a command after --", quoted(workloads))
	case len(all) == 0:
		return chosen, errors.New("the manifests have no Deployment: add the file that runs the operator")
	case len(matching) == 0:
		return chosen, fmt.Errorf("the manifests have no Deployment %q, only %s", wanted, quoted(all))
	case len(matching) > 1:
		return chosen, fmt.Errorf("the manifests have several Deployments: choose the operator's with --deployment, from %s (or with operator.deployment, if a file names these manifests)",
			quoted(matching))
	}
	return chosen, nil
}

func chooseContainer(pod *corev1.PodTemplateSpec) (*corev1.Container, error) {
	containers := pod.Spec.Containers
	if len(containers) == 0 {
		return nil, errors.New("has no container")
	}
	var names []string
	var candidates []*corev1.Container
	for _, name := range []string{pod.Annotations[defaultContainer], "manager"} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return name != "" && c.Name == name }); i >= 0 {
			return &containers[i], nil
		}
	}
	for i, container := range containers {
		names = append(names, container.Name)
		if len(containers) == 1 || !isSidecar(container) {
			candidates = append(candidates, &containers[i])
		}
	}
	if len(candidates) != 1 {
		return nil, fmt.Errorf("has the containers %s: name the operator's in the annotation %s of its pod template", quoted(names), defaultContainer)
	}
	return candidates[0], nil
}

// isSidecar goes by the container's name, and by the last part of its image's.
func isSidecar(container corev1.Container) bool {
	image := path.Base(container.Image)
	if end := strings.IndexAny(image, ":@"); end >= 0 {
		image = image[:end]
	}
	return slices.ContainsFunc([]string{
		"kube-rbac-proxy", "oauth-proxy", "oauth2-proxy", "istio-proxy", "linkerd-proxy", "envoy",
		"cloud-sql-proxy", "vault-agent", "config-reloader", "configmap-reload", "fluent-bit", "otel-collector",
	}, func(sidecar string) bool {
		return strings.HasSuffix(container.Name, sidecar) || strings.HasSuffix(image, sidecar)
	})
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// quoted lists names from a file, so that they stay text on a terminal.
func quoted(names []string) string {
	var list []string
	for _, name := range names {
		list = append(list, fmt.Sprintf("%q", name))
	}
	return strings.Join(list, ", ")
}
