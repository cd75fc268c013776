package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/image"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/runtime/service"
)

const (
	accountDir     = "/var/run/secrets/kubernetes.io/serviceaccount"
	kubeconfigPath = "/var/run/lull/kubeconfig"
)

// prepare does what can fail before a copy is started, and adds the release to o. It gives the image to run, if any.
func (op Operator) prepare(ctx context.Context, o *Options) (*image.Image, error) {
	if err := sandbox.Check(op.AllowNetwork); err != nil {
		return nil, err
	}
	if op.Release != nil {
		o.Apply = slices.Concat(op.Release.Objects, o.Apply)
	}
	if len(op.Command) > 0 {
		_, err := sandbox.Program{Command: op.Command}.Executable()
		return nil, err
	}
	return image.Unpack(ctx, cmp.Or(op.Image, op.Release.Image()), o.Progress)
}

// podOf gives the operator what its pod would have. namespace is for a release that names none.
func (op Operator) podOf(ctx context.Context, s *session, img *image.Image, namespace string) (_ pod, notes []string, err error) {
	p := pod{namespace: namespace}
	if op.Release != nil {
		p.namespace = cmp.Or(op.Release.Deployment.Namespace, namespace)
		get := func(ctx context.Context, resource, namespace, name string) (json.RawMessage, error) {
			return s.Get(ctx, corev1.SchemeGroupVersion.WithResource(resource), namespace, name)
		}
		if s.webhooks.exist() {
			certificate, key := s.KeyPair()
			get = release.Issuing(get, op.Release.Deployment.Spec.Template.Spec, certificate, key)
		}
		p.Program, notes, err = op.Release.Program(ctx, img, p.namespace, get)
		if err != nil {
			return p, nil, err
		}
	}
	p.Command = slices.Concat(op.Command, p.Command, op.Args)
	p.Env = union(p.Env, op.Env, map[string]string{service.ReportVariable: "true"})
	_, err = p.Executable()
	return p, notes, err
}

// pod is the operator's container, and the namespace that the operator believes it is in.
type pod struct {
	sandbox.Program
	namespace string
}

// inCluster leads both KUBECONFIG and the in-cluster configuration to the copy.
func (p pod) inCluster(copied *replica.Replica, address string) sandbox.Program {
	config := copied.Config(address)
	host, port, _ := net.SplitHostPort(address)
	program := p.Program
	program.Env = union(p.Env, map[string]string{"KUBECONFIG": kubeconfigPath, "KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port})
	program.Files = union(
		release.WebhookFiles(copied.KeyPair()),
		p.Files,
		map[string][]byte{
			kubeconfigPath:                     kubeconfig.OfToken(config.Host, config.CAData, config.BearerToken, p.namespace),
			path.Join(accountDir, "token"):     []byte(config.BearerToken),
			path.Join(accountDir, "ca.crt"):    config.CAData,
			path.Join(accountDir, "namespace"): []byte(p.namespace),
		})
	return program
}

func (p pod) takesReportFlag() bool {
	executable, _ := p.Executable() // It has been checked.
	return operatorlog.HasReportFlag(executable)
}

func union[V any](layers ...map[string]V) map[string]V {
	all := map[string]V{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
