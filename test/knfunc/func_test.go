// Package knfunc_test checks the way from func.yaml to a running Service. The
// kn program is not run: this file is what its source, at 1.23, says it does.
package knfunc_test

import (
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
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/knfunc"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

var serviceAccounts = kube.Resource[corev1.ServiceAccount]{
	Kind: kube.Kind{Version: "v1", Name: "ServiceAccount", Plural: "serviceaccounts", Namespaced: true},
}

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

func applyDocuments(documents []byte) error {
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	applier, err := apply.New(config)
	if err != nil {
		return err
	}
	return applier.Apply(context.Background(), documents)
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
	if err := findAccount(file); err != nil {
		return err
	}
	documents, err := manifests.YAML([]manifests.Object{deployedService(file, *image)})
	if err != nil {
		return err
	}
	fmt.Printf("kn deployed %s/%s\n", file.Namespace, file.Name)
	return errors.Join(applyDocuments(documents), rewrite(filepath.Join(*dir, knfunc.FileName)))
}

func findAccount(file knfunc.File) error {
	config, err := kubeconfig.Load("", "")
	if err != nil {
		return err
	}
	cluster, err := kube.Connect(config, 1)
	if err != nil {
		return err
	}
	account, err := serviceAccounts.Get(context.Background(), cluster.NewClient(kube.Always(kube.Plan)), file.Namespace, file.Deploy.ServiceAccountName)
	if err == nil && account == nil {
		return fmt.Errorf("the account %s does not exist", file.Deploy.ServiceAccountName)
	}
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

func deployedService(file knfunc.File, image string) *knative.Service {
	labels := map[string]string{"boson.dev/function": "true", "function.knative.dev/name": file.Name, "function.knative.dev/runtime": file.Runtime}
	for _, label := range file.Deploy.Labels {
		labels[label.Key] = label.Value
	}
	options := file.Deploy.Options
	container := corev1.Container{
		Image:          image,
		Env:            []corev1.EnvVar{{Name: "BUILT", Value: time.Now().Format(time.RFC3339)}, {Name: "ADDRESS", Value: "0.0.0.0"}},
		Resources:      corev1.ResourceRequirements{Requests: resourceList(options.Resources.Requests), Limits: resourceList(options.Resources.Limits)},
		ReadinessProbe: probe("/health/readiness"), LivenessProbe: probe("/health/liveness"),
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	for _, variable := range file.Run.Envs {
		container.Env = append(container.Env, deployedVariable(variable))
	}
	var volumes []corev1.Volume
	for _, volume := range file.Run.Volumes {
		name := "config-map-" + volume.ConfigMap
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: volume.ConfigMap}}
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{ConfigMap: source}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: volume.Path})
	}
	service := &knative.Service{Header: knative.Header{
		TypeMeta:   metav1.TypeMeta{APIVersion: knative.Services.APIVersion(), Kind: knative.Services.Name},
		ObjectMeta: metav1.ObjectMeta{Namespace: file.Namespace, Name: file.Name, Labels: labels},
	}}
	template := &service.Spec.Template
	template.Labels = labels
	template.Annotations = map[string]string{
		"function.knative.dev/deployer": "knative",
		knative.MinScale:                strconv.Itoa(options.Scale.Min),
		knative.MaxScale:                strconv.Itoa(options.Scale.Max),
		// func adds six zeros after a point, which Serving reads as the same number.
		knative.Target: strconv.Itoa(options.Scale.Target),
	}
	service.Annotations = map[string]string{"function.knative.dev/deployer": "knative"}
	maps.Copy(service.Annotations, file.Deploy.Annotations)
	maps.Copy(template.Annotations, file.Deploy.Annotations)
	template.Spec.Volumes = volumes
	template.Spec.ServiceAccountName, template.Spec.Containers = file.Deploy.ServiceAccountName, []corev1.Container{container}
	if secret := file.Deploy.ImagePullSecret; secret != "" {
		template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: secret}}
	}
	return service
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
