// Package knfunc writes func.yaml, the file from which `kn func deploy` makes a
// Knative Service, and the patch that completes that Service. Both are derived
// from the Service that lull would apply.
package knfunc

import (
	"bytes"
	"errors"
	"path"
	"time"

	"go.yaml.in/yaml/v3"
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
	} `yaml:"build"`
	Run struct {
		Volumes []Volume `yaml:"volumes,omitempty"`
		Envs    []Env    `yaml:"envs"`
	} `yaml:"run"`
	Deploy struct {
		ServiceAccountName string            `yaml:"serviceAccountName"`
		ImagePullSecret    string            `yaml:"imagePullSecret,omitempty"`
		Labels             []Label           `yaml:"labels"`
		Annotations        map[string]string `yaml:"annotations,omitempty"`
		Options            struct {
			Scale     Scale     `yaml:"scale"`
			Resources Resources `yaml:"resources"`
		} `yaml:"options"`
	} `yaml:"deploy"`

	// patch is the rest of the Service.
	patch []byte
}

// Env is a variable. func takes a value that starts with {{ for a template.
type Env struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// Volume mounts a whole ConfigMap or Secret.
type Volume struct {
	ConfigMap string `yaml:"configMap,omitempty"`
	Secret    string `yaml:"secret,omitempty"`
	Path      string `yaml:"path"`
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

// addTo adds func.yaml and its patch as files in dir, each after a comment.
func (f File) addTo(files map[string][]byte, dir, notice string) error {
	text := bytes.NewBufferString(notice)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(f), encoder.Close())
	files[path.Join(dir, FileName)] = text.Bytes()
	files[path.Join(dir, PatchName)] = append([]byte(notice), f.patch...)
	return err
}
