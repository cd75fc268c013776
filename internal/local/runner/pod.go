package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/host/image"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

const (
	// plainKubeconfig is for a system with no sandbox, where no file can be put at the in-cluster path.
	plainKubeconfig = "/var/run/lull/kubeconfig"
	// unpublished starts the name of an image that only a container engine has, or that is yet to be built.
	unpublished = "ko.local/"
)

// operatorPod acts as the kubelet for an operator's Service: a sandbox is the pod.
type operatorPod struct {
	runner *Runner
	name   string
	// pod has the operator's own command, without the init container and the mount that provide lull and the token.
	pod corev1.Pod
	// Either binary or image is set.
	binary   string
	image    *image.Image
	isolated bool
	// webhooks, if there are any, mean that it needs a certificate.
	webhooks []declaration.Webhook
	// said holds the messages that have been reported, so that none is repeated.
	said sync.Map
}

// newOperatorPod changes nothing in the cluster. It fails for an operator that this machine cannot run.
func (r *Runner) newOperatorPod(ctx context.Context, fn config.Resolved, svc *knative.Service) (_ *operatorPod, err error) {
	if err := sandbox.Check(r.AllowNetwork); err != nil {
		return nil, err
	}
	template := svc.Spec.Template
	p := &operatorPod{runner: r, name: fn.Name, isolated: !r.AllowNetwork || sandbox.Check(false) == nil, webhooks: fn.Hosted.Webhooks}
	p.pod.Namespace, p.pod.Labels, p.pod.Annotations = svc.Namespace, template.Labels, template.Annotations
	p.pod.Spec = withoutLull(template.Spec.PodSpec)
	switch reference := p.pod.Spec.Containers[0].Image; {
	case fn.Binary != "":
		if p.binary, err = filepath.Abs(fn.Binary); err == nil {
			_, err = sandbox.Program{Command: []string{p.binary}}.Executable()
		}
	case strings.HasPrefix(reference, unpublished):
		err = fmt.Errorf("its image %q is in no registry: set functions.%s.operator.binary", reference, fn.Name)
	default:
		if p.image, err = image.Unpack(ctx, reference, r.Progress); err != nil {
			err = fmt.Errorf("%w; to run a build of your own, set functions.%s.operator.binary", err, fn.Name)
		}
	}
	if err == nil && r.gateway == nil {
		r.gateway, err = newAPIGateway(r.Config)
	}
	return p, err
}

// withoutLull undoes what the manifests add to start `lull serve` with a token, since the runner does that itself.
func withoutLull(rendered corev1.PodSpec) corev1.PodSpec {
	spec := rendered.DeepCopy()
	spec.InitContainers = slices.DeleteFunc(spec.InitContainers, func(c corev1.Container) bool {
		return slices.Contains(slices.Concat(c.Command, c.Args), "copy-self")
	})
	container := &spec.Containers[0]
	container.Command = container.Command[slices.Index(container.Command, "--")+1:]
	container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return slices.Contains(container.Env, corev1.EnvVar{Name: service.AccountVariable, Value: mount.MountPath})
	})
	return *spec
}

// start reads the pod's Secrets and ConfigMaps anew, as each start of a pod does.
func (p *operatorPod) start(ctx context.Context, podName string, account *credentials, output io.Writer) (*process, error) {
	r := p.runner
	token, err := account.token(ctx)
	if err != nil {
		return nil, err
	}
	program, err := p.program(ctx, podName)
	if err != nil {
		return nil, err
	}
	address, err := child.FreeAddress()
	if err != nil {
		return nil, err
	}
	program.Env[service.AddressVariable] = address
	options := sandbox.Options{AllowNetwork: r.AllowNetwork, Hide: r.Hide, Output: output}
	// It outlives the request that wakes it.
	running, err := sandbox.Start(context.WithoutCancel(ctx), options, func(api string) sandbox.Program { return p.inCluster(program, api, token) })
	if err != nil {
		return nil, err
	}
	go r.gateway.serve(running.Listener, running.Exited)
	go p.reportBlocked(running)
	port := netip.MustParseAddrPort(address).Port()
	return &process{
		pid: running.PID(), exited: running.Exited, stop: running.Terminate, dial: running.Dial, address: address,
		transport: transportTo(func(context.Context, string, string) (net.Conn, error) { return running.Dial(port) }),
	}, nil
}

func (p *operatorPod) program(ctx context.Context, podName string) (sandbox.Program, error) {
	pod := p.pod
	pod.Name = podName
	get := release.Getter(p.get)
	if len(p.webhooks) > 0 {
		get = release.Issuing(get, pod.Spec, p.runner.gateway.certificate, p.runner.gateway.key)
	}
	program, notes, err := release.ProgramOf(ctx, &pod, p.image, get)
	if err != nil {
		return program, err
	}
	for _, note := range notes {
		p.sayOnce("differs from its pod: " + note)
	}
	if p.binary != "" {
		program.Command = append([]string{p.binary}, program.Command...)
	}
	program.Launcher = []string{p.runner.Executable, "serve", "--"}
	// Any other variable of the user's may be a credential.
	for _, name := range inheritedByAll {
		if value := cmp.Or(program.Env[name], p.runner.Inherited[name]); value != "" {
			program.Env[name] = value
		}
	}
	return program, nil
}

func (p *operatorPod) get(ctx context.Context, resource, namespace, name string) (json.RawMessage, error) {
	client := p.runner.applier.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource))
	object, err := client.Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	return object.MarshalJSON()
}

// inCluster leads the program to the gateway at address, with its account's token.
func (p *operatorPod) inCluster(program sandbox.Program, address, token string) sandbox.Program {
	gateway := p.runner.gateway
	files := release.WebhookFiles(gateway.certificate, gateway.key)
	maps.Copy(files, program.Files)
	program.Files = files
	if !p.isolated {
		files[plainKubeconfig] = kubeconfig.OfToken("https://"+address, gateway.certificate, token, p.pod.Namespace)
		program.Env["KUBECONFIG"] = plainKubeconfig
		delete(program.Env, service.AccountVariable)
		return program
	}
	account := program.Env[service.AccountVariable]
	files[path.Join(account, corev1.ServiceAccountTokenKey)] = []byte(token)
	files[path.Join(account, corev1.ServiceAccountRootCAKey)] = gateway.certificate
	files[path.Join(account, corev1.ServiceAccountNamespaceKey)] = []byte(p.pod.Namespace)
	program.Env["KUBERNETES_SERVICE_HOST"], program.Env["KUBERNETES_SERVICE_PORT"], _ = net.SplitHostPort(address)
	return program
}

func (p *operatorPod) reportBlocked(running *sandbox.Process) {
	for ended := false; !ended; {
		select {
		case <-running.Exited:
			ended = true
		case <-time.After(time.Second):
		}
		for _, target := range running.Blocked() {
			// An operator calls its own webhooks' port to learn when that is ready.
			if !slices.ContainsFunc(p.webhooks, func(w declaration.Webhook) bool { return target == fmt.Sprint("localhost:", w.Target) }) {
				p.sayOnce("was kept from calling " + target + ": --allow-network would make such calls for real")
			}
		}
	}
}

func (p *operatorPod) sayOnce(text string) {
	if _, said := p.said.LoadOrStore(text, true); !said {
		p.runner.Report(p.name, redact.Line(text))
	}
}
