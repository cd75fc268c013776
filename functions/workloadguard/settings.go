package workloadguard

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/functions/workloadguard/api"
)

type settings struct {
	Namespaces      []string      `env:"WORKLOADGUARD_NAMESPACES" json:"namespaces" envDefault:"kube-system" help:"The only namespaces in which a guard may have workloads"`
	HangTimeout     time.Duration `env:"WORKLOADGUARD_HANG_TIMEOUT" json:"hangTimeout" envDefault:"10m" help:"How long a rollout may stand still before it is reported as hung"`
	Selector        string        `env:"WORKLOADGUARD_SELECTOR" json:"selector" help:"A label selector for the workloads whose changes wake the function; empty means all in those namespaces"`
	AntreaInstall   string        `env:"WORKLOADGUARD_ANTREA_INSTALL" json:"antreaInstall" help:"The namespace/name of an AntreaInstall to watch and be granted access to"`
	ClusterOperator string        `env:"WORKLOADGUARD_CLUSTER_OPERATOR" json:"clusterOperator" help:"The name of an OpenShift ClusterOperator to watch and be granted access to"`
}

// Validate names the first setting that cannot work.
func (s *settings) Validate() error {
	if len(s.Namespaces) == 0 {
		return errors.New("WORKLOADGUARD_NAMESPACES names no namespace: give a list such as kube-system,monitoring")
	}
	for _, namespace := range s.Namespaces {
		if !isNamespace(namespace) {
			return fmt.Errorf("WORKLOADGUARD_NAMESPACES has %q, which cannot be a namespace: give a list such as kube-system,monitoring", namespace)
		}
	}
	if s.HangTimeout < time.Second {
		return fmt.Errorf("WORKLOADGUARD_HANG_TIMEOUT is %s: give a second or more, such as 10m", s.HangTimeout)
	}
	if _, err := labels.Parse(s.Selector); err != nil {
		return fmt.Errorf("WORKLOADGUARD_SELECTOR is not a label selector such as app=antrea: %w", err)
	}
	namespace, name, _ := strings.Cut(s.AntreaInstall, "/")
	if s.AntreaInstall != "" && (!isNamespace(namespace) || !isName(name)) {
		return fmt.Errorf("WORKLOADGUARD_ANTREA_INSTALL is %q: give namespace/name, such as antrea-operator/antrea-install", s.AntreaInstall)
	}
	if s.ClusterOperator != "" && !isName(s.ClusterOperator) {
		return fmt.Errorf("WORKLOADGUARD_CLUSTER_OPERATOR is %q: give an object's name, such as antrea", s.ClusterOperator)
	}
	return nil
}

func isNamespace(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }
func isName(text string) bool      { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// targets are those that the function's manifests grant access to.
func (s settings) targets() []target {
	namespace, name, _ := strings.Cut(s.AntreaInstall, "/")
	return targetsOf(api.ReportTo{AntreaInstall: api.NamespacedName{Namespace: namespace, Name: name}, ClusterOperator: s.ClusterOperator})
}
