package ec2sim

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/shared/kube"
)

// ForUp is the EC2 that vpcnode calls under `lull up`. It has a running instance
// for each Node with an AWS providerID, of the type in the Node's label.
var ForUp = runner.Simulation{Name: "EC2", Function: "vpcnode", Start: startMirror}

const (
	endpointVariable = "VPCNODE_EC2_ENDPOINT"
	// plenty is more addresses or interfaces than any limit that vpcnode keeps to.
	plenty = 1 << 16
)

// mirror is a Server that follows a cluster.
type mirror struct {
	*Server
	cluster   *kube.Client
	throwaway bool

	// following is held from a list of Nodes until the Server shows it.
	following sync.Mutex
	vpc       string
}

func startMirror(cluster *kube.Client, throwaway bool) (runner.Simulator, error) {
	server, err := Start(time.Now)
	if err != nil {
		return nil, err
	}
	m := &mirror{Server: server, cluster: cluster, throwaway: throwaway}
	// Following at each call, and not by a watch, the Server is never behind its caller.
	server.Intercept("", func(ctx context.Context, call Call, next func() error) error {
		if err := m.follow(ctx, call); err != nil {
			return &Error{Status: http.StatusInternalServerError, Code: "InternalError", Message: "the simulation cannot " + err.Error()}
		}
		return next()
	})
	return m, nil
}

// Divert leaves the child no AWS variable of the user's but the region, which is a setting.
func (m *mirror) Divert(environment map[string]string) bool {
	// An endpoint on this machine is the user's own simulation. Any other may be AWS's.
	if endpoint, err := url.Parse(environment[endpointVariable]); err == nil && service.IsLoopback(endpoint.Hostname()) {
		return false
	}
	maps.DeleteFunc(environment, func(name, _ string) bool { return strings.HasPrefix(name, "AWS_") && name != "AWS_REGION" })
	maps.Copy(environment, Environment())
	environment[endpointVariable], environment["VPCNODE_INSTANCE_METADATA"] = m.URL, "false"
	m.following.Lock()
	defer m.following.Unlock()
	m.vpc = environment["VPCNODE_VPC_ID"]
	return true
}

func (m *mirror) follow(ctx context.Context, call Call) error {
	m.following.Lock()
	defer m.following.Unlock()
	m.AddSubnet(Subnet, m.vpc, plenty)
	if call.Action == "CreateNetworkInterface" {
		// Whatever an ENIConfig names exists.
		m.AddSubnet(call.Params.Get("SubnetId"), m.vpc, plenty, params(call.Params).list("SecurityGroupId")...)
	}
	if call.IsWrite() {
		return nil
	}
	types := map[string]string{}
	err := kube.Nodes.Each(ctx, m.cluster, kube.Query{}, func(node *corev1.Node) {
		// A real node must not be given capacity for a trunk that only the simulation has.
		mayBeReal := !m.throwaway && node.Status.NodeInfo.KubeletVersion != ""
		if strings.HasPrefix(node.Spec.ProviderID, "aws://") && !mayBeReal {
			types[path.Base(node.Spec.ProviderID)] = node.Labels[corev1.LabelInstanceTypeStable]
		}
	})
	if err != nil {
		return err
	}
	for id, instanceType := range types {
		m.Launch(Instance{ID: id, Type: instanceType, MaxInterfaces: plenty})
	}
	for _, id := range m.instanceIDs() {
		if _, isNode := types[id]; !isNode {
			m.Terminate(id)
			m.forget(id)
		}
	}
	return nil
}

func (s *Server) instanceIDs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.instances))
}

// forget lets a terminated instance's id be launched anew.
func (s *Server) forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.instances, id)
}
