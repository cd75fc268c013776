package vpcnode

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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

// invocation is one event or one sweep, with the pass of one of its keys.
type invocation struct {
	*process
	pass *function.Pass
	// provisioner and reaper hold their writes back unless their switch is on.
	provisioner, reaper *kube.Client
	ec2                 *cloud

	throttled *atomic.Bool
	config    func() (cniConfig, error)
	windows   func() (role, error)
	// checkName must pass before a CNINode is given the cluster's name.
	checkName func() error
	// batches is set in a sweep, by instance id.
	batches map[string]batch
}

func (p *process) begin(ctx context.Context, pass *function.Pass) *invocation {
	v := &invocation{process: p, throttled: &atomic.Bool{}}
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
			return undecided, err
		}
		old, err := kube.Deployments.Metadata().Get(ctx, pass.Kube, metav1.NamespaceSystem, oldControllerName)
		if err != nil {
			return undecided, err
		}
		return windowsRole(config, old != nil)
	})
	v.checkName = sync.OnceValue(func() error { return checkNameBySample(ctx, pass.Kube, p.Cluster) })
	return v.with(pass)
}

// with shares what v has read. Writes, notes and timers go through pass, so that
// the engine knows whose they are.
func (v *invocation) with(pass *function.Pass) *invocation {
	keyed := *v
	keyed.pass, keyed.provisioner, keyed.reaper = pass, pass.Kube.HoldUnless(v.Provision), pass.Kube.HoldUnless(v.Reap)
	keyed.ec2 = &cloud{pass: pass, connect: v.connect, limiter: v.limiter, throttled: v.throttled}
	return &keyed
}

// roleOf reads Config only for a Windows node (VN-7).
func (v *invocation) roleOf(cni *cniNode, node *corev1.Node) (role, error) {
	if instanceOf(node) == "" {
		return undecided, nil
	}
	switch osOf(node) {
	case "linux":
		return linuxRole(cni, node), nil
	case "windows":
		return v.windows()
	}
	return undecided, nil
}

// cniConfig is the data of the VPC CNI's ConfigMap.
type cniConfig map[string]string

// mistyped is a value in Config that cannot be read.
type mistyped struct{ key, value, wanted string }

func (m mistyped) Error() string {
	return fmt.Sprintf("%s in ConfigMap %s/%s is %.40q, not %s", m.key, metav1.NamespaceSystem, cniConfigName, m.value, m.wanted)
}

func isMistyped(err error) bool {
	_, ok := errors.AsType[mistyped](err)
	return ok
}

// enabled does not take a typo for false, which would withdraw every Windows node's capacity.
func (c cniConfig) enabled(key string) (bool, error) {
	text := strings.TrimSpace(c[key])
	on, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, mistyped{key, text, "true or false"}
	}
	return on, nil
}

// coolDown is how long the allocator keeps a branch after its pod has gone.
func (c cniConfig) coolDown() (time.Duration, error) {
	text := strings.TrimSpace(c[coolDownKey])
	if text == "" {
		return 0, nil
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, mistyped{coolDownKey, text, "a number of seconds"}
	}
	return time.Duration(seconds) * time.Second, nil
}
