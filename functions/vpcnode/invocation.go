package vpcnode

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// process is what invocations share. None of it is about the cluster or EC2's
// state, and what is costly waits until it is needed.
type process struct {
	settings
	limits  func() (limitTable, error)
	connect func() (*operations, error)
	limiter *rate.Limiter
}

func newProcess(s settings) *process {
	return &process{
		settings: s,
		limits:   sync.OnceValues(func() (limitTable, error) { return loadLimits(s.InstanceLimits) }),
		connect:  sync.OnceValues(func() (*operations, error) { return connect(s) }),
		limiter:  rate.NewLimiter(callsPerSecond, 1),
	}
}

// invocation is one event or one sweep.
type invocation struct {
	*process
	pass *function.Pass
	// provisioner and reaper hold their writes back unless their switch is on.
	provisioner, reaper *kube.Client
	ec2                 *cloud

	config  func() (cniConfig, error)
	windows func() (role, error)
	// batches is set in a sweep, by instance id.
	batches map[string]batch
}

func (p *process) begin(ctx context.Context, pass *function.Pass) *invocation {
	v := &invocation{
		process: p, pass: pass,
		provisioner: pass.Kube.HoldUnless(p.Provision), reaper: pass.Kube.HoldUnless(p.Reap),
		ec2: &cloud{pass: pass, connect: p.connect, limiter: p.limiter},
	}
	v.config = sync.OnceValues(func() (cniConfig, error) {
		configMap, err := kube.ConfigMaps.Get(ctx, pass.Kube, metav1.NamespaceSystem, cniConfigName)
		if configMap == nil {
			return nil, err
		}
		return configMap.Data, nil
	})
	v.windows = sync.OnceValues(func() (role, error) {
		config, err := v.config()
		if err != nil {
			return unmanaged, err
		}
		old, err := kube.Deployments.Metadata().Get(ctx, pass.Kube, metav1.NamespaceSystem, oldControllerName)
		return windowsRole(config, old != nil), err
	})
	return v
}

// roleOf is VN-7.
func (v *invocation) roleOf(cni *cniNode, node *corev1.Node) (role, error) {
	switch os := osOf(node); {
	case instanceOf(node) == "":
	case os == "linux":
		return linuxRole(cni, node), nil
	case os == "windows":
		return v.windows()
	}
	return unmanaged, nil
}

// cniConfig is the data of the VPC CNI's ConfigMap.
type cniConfig map[string]string

func (c cniConfig) enabled(key string) bool {
	on, _ := strconv.ParseBool(strings.TrimSpace(c[key]))
	return on
}

// coolDown is how long the allocator keeps a branch after its pod has gone.
func (c cniConfig) coolDown() (time.Duration, error) {
	text := strings.TrimSpace(c[coolDownKey])
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s in ConfigMap %s/%s is %.40q, not a number of seconds", coolDownKey, metav1.NamespaceSystem, cniConfigName, text)
	}
	return time.Duration(seconds) * time.Second, nil
}
