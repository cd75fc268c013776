package sleeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/host/operatorlog"
	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/runtime/service"
)

// process is the running operator, with its proxy and its log.
type process struct {
	*child.Process
	command *exec.Cmd
	proxy   *proxy.Proxy
	// port is the proxy's.
	port int
	work *work
	// dir holds its kubeconfig, unless it is in a pod.
	dir string

	outputs   []*operatorlog.Writer
	logging   sync.Mutex
	lastWords child.Complaint
	// namedFlag means that its output has named the report flag, as a refusal of that would.
	namedFlag bool
}

// start runs the operator. With reportFlag, its log is filtered back to the level that it would have had.
func (s *sleeper) start(ctx context.Context, options proxy.Options, namespace string, reportFlag bool) (_ *process, err error) {
	p := &process{}
	if p.proxy, err = proxy.Start(ctx, options); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.clear()
		}
	}()
	p.work = newWork(p.proxy.WasUpdated)
	args := s.command[1:]
	if reportFlag {
		args = append(slices.Clone(args), operatorlog.ReportFlag)
	}
	p.command = exec.Command(s.command[0], args...) //nolint:noctx // It is stopped in order, which a context would not do.
	// A process that it has left behind may hold its output open.
	p.command.WaitDelay = time.Second
	output := func(to io.Writer) io.Writer {
		p.outputs = append(p.outputs, &operatorlog.Writer{Visit: func(line operatorlog.Line) {
			p.work.read(line)
			if !line.ForLull && (!reportFlag || operatorlog.WouldLog(s.command[1:], line)) {
				p.logging.Lock()
				defer p.logging.Unlock()
				p.namedFlag = p.namedFlag || strings.Contains(line.Text, operatorlog.FlagName)
				_, _ = io.WriteString(io.MultiWriter(&p.lastWords, to), line.Text) // Nobody is left to tell.
			}
		}})
		return p.outputs[len(p.outputs)-1]
	}
	p.command.Stdout, p.command.Stderr = output(s.stdout), output(s.stderr)
	if p.command.Env, err = p.environment(s.variables, namespace); err != nil {
		return nil, err
	}
	p.Process, err = child.Start(p.command)
	return p, err
}

// environment gives the operator this process's variables, less lull's and Knative's own. Both KUBECONFIG and the in-cluster
// configuration lead to the proxy.
func (p *process) environment(own map[string]string, namespace string) (variables []string, err error) {
	for name, value := range own {
		isKnatives := slices.Contains([]string{"K_SERVICE", "K_CONFIGURATION", "K_REVISION", service.PortVariable}, name)
		if !isKnatives && !strings.HasPrefix(name, "LULL_") && name != service.AddressVariable {
			variables = append(variables, name+"="+value)
		}
	}
	config, dir := p.proxy.Config(), service.InClusterDir
	if account := own[service.AccountVariable]; account != "" {
		namespace, err = mirrorAccount(account, config)
	} else {
		p.dir, err = os.MkdirTemp("", "lull-operator-")
		dir = p.dir
	}
	if err != nil {
		return nil, fmt.Errorf("lead the operator to its proxy: %w", err)
	}
	file := filepath.Join(dir, "kubeconfig")
	err = os.WriteFile(file, kubeconfig.OfToken(config.Host, config.CAData, config.BearerToken, namespace), 0o600)
	address, _ := url.Parse(config.Host) // The proxy made it.
	p.port, _ = strconv.Atoi(address.Port())
	// Of two values for one name, the later holds.
	return append(variables, "KUBECONFIG="+file, service.ReportVariable+"=true",
		"KUBERNETES_SERVICE_HOST="+address.Hostname(), "KUBERNETES_SERVICE_PORT="+address.Port()), err
}

// AccountConfig gives the cluster of a pod whose service account is mounted in a folder of lull's choosing. It gives nil anywhere
// else.
func AccountConfig(environment map[string]string) *rest.Config {
	dir := environment[service.AccountVariable]
	if dir == "" {
		return nil
	}
	return &rest.Config{
		Host:            "https://" + net.JoinHostPort(environment["KUBERNETES_SERVICE_HOST"], environment["KUBERNETES_SERVICE_PORT"]),
		BearerTokenFile: filepath.Join(dir, corev1.ServiceAccountTokenKey),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, corev1.ServiceAccountRootCAKey)},
	}
}

// mirrorAccount fills the folder in which clients look for a service account. The token stays the real one, which the kubelet
// renews and the operator may show to others. The CA bundle gains the proxy's certificate.
func mirrorAccount(account string, proxied *rest.Config) (namespace string, _ error) {
	authorities, err := os.ReadFile(filepath.Join(account, corev1.ServiceAccountRootCAKey))
	if err != nil {
		return "", err
	}
	err = os.WriteFile(filepath.Join(service.InClusterDir, corev1.ServiceAccountRootCAKey), slices.Concat(authorities, []byte("\n"), proxied.CAData), 0o644)
	if err != nil {
		return "", err
	}
	for _, name := range []string{corev1.ServiceAccountTokenKey, corev1.ServiceAccountNamespaceKey} {
		if err := os.Symlink(filepath.Join(account, name), filepath.Join(service.InClusterDir, name)); err != nil && !errors.Is(err, os.ErrExist) {
			return "", err
		}
	}
	text, err := os.ReadFile(filepath.Join(account, corev1.ServiceAccountNamespaceKey))
	return strings.TrimSpace(string(text)), err
}

// stop ends the operator as the kubelet would, and then kills the processes that it started.
func (p *process) stop(grace time.Duration) {
	p.Stop(grace)
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // Most often there is nothing left.
	for _, output := range p.outputs {
		output.Flush()
	}
	p.clear()
}

func (p *process) clear() {
	p.proxy.Close()
	if p.dir != "" {
		_ = os.RemoveAll(p.dir) // Its token has died with the proxy.
	}
}

// ending says how the process ended. Call it only after stop.
func (p *process) ending() string {
	return strings.TrimSuffix(fmt.Sprintf("it ended with %s: %s", p.command.ProcessState, &p.lastWords), ": ")
}
