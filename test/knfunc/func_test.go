// Package knfunc_test checks the way from func.yaml to a running Service. The
// kn program is not run: this file is what its source, at 1.23, says it does.
package knfunc_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"knative.dev/pkg/apis"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/test/rig"
)

var servicesResource = schema.GroupVersionResource{Group: knative.Services.Group, Version: knative.Services.Version, Resource: knative.Services.Plural}

// TestMain stands in for kn when it is started under that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "kn" {
		rig.Main(m)
	}
	if err := kn(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// readFuncYAML uses the library that func does.
func readFuncYAML(dir string) (file knfunc.File, err error) {
	text, err := os.ReadFile(filepath.Join(dir, knfunc.FileName))
	if err == nil {
		err = yaml.UnmarshalStrict(text, &file)
	}
	return file, err
}

// kn prints each deploy that it is asked for, and makes its Service.
func kn(args []string) error {
	if strings.Join(args, " ") == "func version" {
		return nil
	}
	flags := flag.NewFlagSet("kn func deploy", flag.ContinueOnError)
	dir, image := flags.String("path", ".", ""), flags.String("image", "", "")
	build, push := flags.Bool("build", true, ""), flags.Bool("push", true, "")
	if len(args) < 2 || args[0] != "func" || args[1] != "deploy" || flags.Parse(args[2:]) != nil || *build || *push {
		return fmt.Errorf("the stand-in only deploys an image that exists, and was given %q", args)
	}
	file, err := readFuncYAML(*dir)
	if err != nil {
		return err
	}
	if err := deploy(context.Background(), file, *image); err != nil {
		return err
	}
	fmt.Printf("kn deployed %s/%s\n", file.Namespace, file.Name)
	return rewrite(filepath.Join(*dir, knfunc.FileName))
}

// deploy creates the Service or updates it whole, and waits until it is ready.
func deploy(ctx context.Context, file knfunc.File, image string) error {
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	cluster, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	accounts := cluster.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(file.Namespace)
	if _, err := accounts.Get(ctx, file.Deploy.ServiceAccountName, metav1.GetOptions{}); err != nil {
		return err
	}
	services := cluster.Resource(servicesResource).Namespace(file.Namespace)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		service, err := getService(ctx, services, file.Name)
		if apierrors.IsNotFound(err) {
			service, err = newService(file), nil
		}
		if err != nil {
			return err
		}
		takeOver(service, file, image)
		return putService(ctx, services, service)
	})
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		service, err := getService(ctx, services, file.Name)
		return err == nil && service.Status.ObservedGeneration == service.Generation && service.Status.GetCondition(apis.ConditionReady).IsTrue(), err
	})
}

func getService(ctx context.Context, services dynamic.ResourceInterface, name string) (*knative.Service, error) {
	object, err := services.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	service := &knative.Service{}
	return service, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, service)
}

// putService first does as Serving's webhook would.
func putService(ctx context.Context, services dynamic.ResourceInterface, service *knative.Service) error {
	for key := range service.Annotations {
		if strings.HasPrefix(key, knative.AutoscalingPrefix) {
			return fmt.Errorf("autoscaling annotations must be put under spec.template.metadata.annotations: %s", key)
		}
	}
	pod := &service.Spec.Template.Spec
	pod.TimeoutSeconds = cmp.Or(pod.TimeoutSeconds, 300)
	pod.Containers[0].Name = cmp.Or(pod.Containers[0].Name, "user-container")

	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(service)
	if err != nil {
		return err
	}
	if service.ResourceVersion == "" {
		_, err = services.Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
		return err
	}
	_, err = services.Update(ctx, &unstructured.Unstructured{Object: fields}, metav1.UpdateOptions{})
	return err
}

// rewrite spoils a func.yaml, as each deploy does.
func rewrite(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, "deployer: knative\n")
	return errors.Join(err, file.Close())
}

// newService has what func sets only when it creates one.
func newService(file knfunc.File) *knative.Service {
	service := &knative.Service{Header: knative.Header{
		TypeMeta:   metav1.TypeMeta{APIVersion: knative.Services.APIVersion(), Kind: knative.Services.Name},
		ObjectMeta: metav1.ObjectMeta{Namespace: file.Namespace, Name: file.Name},
	}}
	service.Spec.Template.Spec.Containers = []corev1.Container{{SecurityContext: &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}}}
	return service
}

// takeOver replaces what each deploy does, even by nothing, and keeps the rest.
func takeOver(service *knative.Service, file knfunc.File, image string) {
	const creator = "serving.knative.dev/creator"
	labels := map[string]string{"boson.dev/function": "true", "function.knative.dev/name": file.Name, "function.knative.dev/runtime": file.Runtime}
	for _, label := range file.Deploy.Labels {
		labels[label.Key] = label.Value
	}
	annotations := map[string]string{"function.knative.dev/deployer": "knative"}
	maps.Copy(annotations, file.Deploy.Annotations)
	if name, known := service.Annotations[creator]; known {
		annotations[creator] = name
	}
	options, template := file.Deploy.Options, &service.Spec.Template
	service.Labels, service.Annotations = labels, annotations
	template.Labels, template.Annotations = labels, maps.Clone(annotations)
	template.Annotations[knative.MinScale] = strconv.Itoa(options.Scale.Min)
	template.Annotations[knative.MaxScale] = strconv.Itoa(options.Scale.Max)
	template.Annotations[knative.Target] = fmt.Sprintf("%f", float64(options.Scale.Target))

	pod, container := &template.Spec, &template.Spec.Containers[0]
	container.Image = image
	container.Resources = corev1.ResourceRequirements{Requests: resourceList(options.Resources.Requests), Limits: resourceList(options.Resources.Limits)}
	container.ReadinessProbe, container.LivenessProbe = probe("/health/readiness"), probe("/health/liveness")
	container.Env = []corev1.EnvVar{{Name: "BUILT", Value: time.Now().Format("20060102T150405")}}
	for _, variable := range file.Run.Envs {
		container.Env = append(container.Env, deployedVariable(variable))
	}
	container.Env = append(container.Env, corev1.EnvVar{Name: "ADDRESS", Value: "0.0.0.0"})
	pod.ServiceAccountName, pod.ImagePullSecrets, pod.Volumes, container.VolumeMounts = file.Deploy.ServiceAccountName, nil, nil, nil
	if secret := file.Deploy.ImagePullSecret; secret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: secret}}
	}
	for _, volume := range file.Run.Volumes {
		name := "config-map-" + volume.ConfigMap
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: volume.ConfigMap}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: volume.Path})
	}
}

func deployedVariable(variable knfunc.Env) corev1.EnvVar {
	reference, fromSecret := strings.CutPrefix(strings.TrimSuffix(variable.Value, " }}"), "{{ secret:")
	if !fromSecret {
		return corev1.EnvVar{Name: variable.Name, Value: variable.Value}
	}
	key := &corev1.SecretKeySelector{}
	key.Name, key.Key, _ = strings.Cut(reference, ":")
	return corev1.EnvVar{Name: variable.Name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}}
}

func probe(path string) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(8080)}}}
}

func resourceList(quantities map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, quantity := range quantities {
		list[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return list
}
