package flowconfig

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

type settings struct {
	Namespace      string      `env:"FLOWCONFIG_NAMESPACE" json:"namespace" envDefault:"intel-ethernet-operator" help:"The one namespace whose FlowConfigNodeAgentDeployments are served, and where the pods run"`
	Template       podTemplate `env:"FLOWCONFIG_TEMPLATE" json:"template" required:"true" help:"The YAML text of a Pod with a container named uft, at most 64 KiB"`
	DDPPath        string      `env:"FLOWCONFIG_DDP_PATH" json:"ddpPath" envDefault:"/lib/firmware/updates/intel/ice/ddp" help:"The directory on each node for the volume iceddp, unless the template declares that volume"`
	MaxUnavailable budget      `env:"FLOWCONFIG_MAX_UNAVAILABLE" json:"maxUnavailable" envDefault:"1" help:"A Ready pod is not replaced while this many others are unavailable: a number or a percentage"`
	NodeSelector   string      `env:"FLOWCONFIG_NODE_SELECTOR" json:"nodeSelector" help:"A label selector for the nodes whose changes wake the function; a sweep still treats every node"`
}

// Validate checks the settings that are plain strings.
func (s *settings) Validate() error {
	if len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		return fmt.Errorf("FLOWCONFIG_NAMESPACE is %.80q: give the name of one namespace", s.Namespace)
	}
	if !path.IsAbs(s.DDPPath) || slices.Contains(strings.Split(s.DDPPath, "/"), "..") {
		return fmt.Errorf(`FLOWCONFIG_DDP_PATH is %.80q: give an absolute path without ".."`, s.DDPPath)
	}
	if _, err := labels.Parse(s.NodeSelector); err != nil {
		return fmt.Errorf("FLOWCONFIG_NODE_SELECTOR is %.80q: give a label selector, as for kubectl get -l: %w", s.NodeSelector, err)
	}
	return nil
}

// budget is how many pods may be unavailable before replacements wait.
type budget struct {
	amount  int
	percent bool
}

// UnmarshalText refuses 0, under which no Ready pod would ever be replaced.
func (b *budget) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	amount, err := strconv.Atoi(digits)
	if err != nil || amount < 1 || (percent && amount > 100) {
		return errors.New("give a whole number from 1 up, or a percentage from 1% to 100%")
	}
	*b = budget{amount, percent}
	return nil
}

// of rounds a percentage up, as a DaemonSet does.
func (b budget) of(pods int) int {
	if b.percent {
		return max(1, (pods*b.amount+99)/100)
	}
	return b.amount
}
