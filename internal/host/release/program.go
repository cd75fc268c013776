package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/host/image"
	"lull.dev/lull/internal/host/sandbox"
)

// Program is the operator's container as the kubelet would start it, in a pod
// of this namespace unless the Deployment names its own. The notes say where it
// differs. Neither they nor an error hold a Secret's value, but any part of the
// Program may.
//
// With no image, Command is the container's args alone, for the caller to put
// after a program of its own, and Root and Dir are empty.
func (r *Release) Program(ctx context.Context, img *image.Image, namespace string, get Getter) (_ sandbox.Program, notes []string, _ error) {
	b := &builder{pod: podOf(r.Deployment, namespace), container: r.container, get: get}
	program, err := b.build(ctx, img)
	if err != nil {
		return sandbox.Program{}, nil, fmt.Errorf("container %q of Deployment %q: %w", r.container.Name, r.Deployment.Name, err)
	}
	return program, b.notes, nil
}

// ProgramOf is [Release.Program] for the first container of a pod that has its name and namespace.
func ProgramOf(ctx context.Context, pod *corev1.Pod, img *image.Image, get Getter) (_ sandbox.Program, notes []string, _ error) {
	b := &builder{pod: scheduled(pod.DeepCopy()), container: &pod.Spec.Containers[0], get: get}
	program, err := b.build(ctx, img)
	return program, b.notes, err
}

// builder makes one Program.
type builder struct {
	pod       *corev1.Pod
	container *corev1.Container
	get       Getter
	notes     []string
}

func (b *builder) note(format string, args ...any) {
	b.notes = appendNew(b.notes, fmt.Sprintf(format, args...))
}

func (b *builder) build(ctx context.Context, img *image.Image) (sandbox.Program, error) {
	for _, other := range b.pod.Spec.InitContainers {
		b.note("The init container %q was not run.", other.Name)
	}
	for _, other := range b.pod.Spec.Containers {
		if other.Name != b.container.Name {
			b.note("The container %q was not run.", other.Name)
		}
	}
	variables, err := b.variables(ctx)
	if err != nil {
		return sandbox.Program{}, err
	}
	command, args := expandAll(b.container.Command, variables), expandAll(b.container.Args, variables)
	program := sandbox.Program{Env: map[string]string{"HOSTNAME": cmp.Or(b.pod.Spec.Hostname, b.pod.Name)}}
	switch {
	case img == nil:
		program.Command = args
		if len(command) > 1 {
			b.note("Your command replaced the whole of the container's, which is %q.", b.container.Command)
		}
	case len(command) > 0:
		program.Command = slices.Concat(command, args)
	case len(args) > 0:
		program.Command = slices.Concat(img.Entrypoint, args)
	default:
		program.Command = slices.Concat(img.Entrypoint, img.Cmd)
	}
	if img != nil {
		if len(program.Command) == 0 {
			return program, errors.New("neither it nor its image names a command")
		}
		program.Root = img.Root
		program.Dir = path.Join("/", cmp.Or(b.container.WorkingDir, img.WorkingDir))
		for _, variable := range img.Env {
			if name, value, ok := strings.Cut(variable, "="); ok {
				program.Env[name] = value
			}
		}
	}
	maps.Copy(program.Env, variables)
	program.Files, program.Folders, err = b.mounts(ctx, variables)
	return program, err
}
