// Package knfunc writes func.yaml, the file from which `kn func deploy` makes a
// Knative Service. Each is derived from the Service that lull would apply.
package knfunc

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/install/knative"
)

// FileName is the only name that func reads.
const FileName = "func.yaml"

// File is the part of func.yaml that lull uses.
type File struct {
	SpecVersion string    `yaml:"specVersion"`
	Name        string    `yaml:"name"`
	Runtime     string    `yaml:"runtime"`
	Namespace   string    `yaml:"namespace"`
	Created     time.Time `yaml:"created"`
	Invoke      string    `yaml:"invoke"`
	Build       struct {
		Envs []Env `yaml:"buildEnvs"`
	} `yaml:"build,omitempty"`
	Run struct {
		Envs []Env `yaml:"envs"`
	} `yaml:"run"`
	Deploy struct {
		ServiceAccountName string  `yaml:"serviceAccountName"`
		ImagePullSecret    string  `yaml:"imagePullSecret,omitempty"`
		Labels             []Label `yaml:"labels"`
		Options            struct {
			Scale     Scale     `yaml:"scale"`
			Resources Resources `yaml:"resources"`
		} `yaml:"options"`
	} `yaml:"deploy"`
}

// Env is a variable. func takes a value that starts with {{ for a template.
type Env struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// Label goes on both the Service and its pods.
type Label struct {
	Key   string `yaml:"key"`
	Value string `yaml:"value"`
}

// Scale becomes annotations for the autoscaler.
type Scale struct {
	Min    int `yaml:"min"`
	Max    int `yaml:"max"`
	Target int `yaml:"target"`
}

// Resources holds quantities of cpu and memory.
type Resources struct {
	Requests map[string]string `yaml:"requests"`
	Limits   map[string]string `yaml:"limits"`
}

// fromService keeps what func.yaml can express. It leaves out the image, which
// is a flag. It refuses a Service that would not work without the rest.
func fromService(service *knative.Service) (File, error) {
	template := service.Spec.Template
	container := template.Spec.Containers[0]
	f := File{
		SpecVersion: "0.36.0", Name: service.Name, Runtime: "go", Namespace: service.Namespace,
		// Without a date, func takes the folder for no function. Any date will do.
		Created: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC),
		// In cloudevent mode, func would choose the status and body of an answer.
		Invoke: "http",
	}
	for _, variable := range container.Env {
		if strings.HasPrefix(variable.Value, "{{") {
			return f, fmt.Errorf("%s starts with {{, which func takes for a template", variable.Name)
		}
		f.Run.Envs = append(f.Run.Envs, Env{variable.Name, variable.Value})
	}
	f.Deploy.ServiceAccountName = template.Spec.ServiceAccountName
	switch secrets := template.Spec.ImagePullSecrets; {
	case len(secrets) > 1:
		return f, errors.New("imagePullSecrets has several, and func.yaml holds one")
	case len(secrets) == 1:
		f.Deploy.ImagePullSecret = secrets[0].Name
	}
	for _, key := range slices.Sorted(maps.Keys(service.Labels)) {
		f.Deploy.Labels = append(f.Deploy.Labels, Label{key, service.Labels[key]})
	}
	options := &f.Deploy.Options
	var errs [5]error
	options.Scale.Min, errs[0] = strconv.Atoi(template.Annotations[knative.MinScale])
	options.Scale.Max, errs[1] = strconv.Atoi(template.Annotations[knative.MaxScale])
	options.Scale.Target, errs[2] = strconv.Atoi(template.Annotations[knative.Target])
	options.Resources.Requests, errs[3] = quantities("requests", container.Resources.Requests)
	options.Resources.Limits, errs[4] = quantities("limits", container.Resources.Limits)
	return f, errors.Join(errs[:]...)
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

// encode puts a comment first.
func (f File) encode(notice string) ([]byte, error) {
	text := bytes.NewBufferString(notice)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(f), encoder.Close())
	return text.Bytes(), err
}
