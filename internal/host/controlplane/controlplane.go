// Package controlplane runs a real kube-apiserver and etcd on this machine,
// with RBAC on. There is no kubelet, scheduler or garbage collector.
package controlplane

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
)

// Options adjust a control plane. The zero value is silent and ordinary.
type Options struct {
	// Progress is told about the start, and about a first download or build.
	Progress io.Writer
	// Flags are added to those of kube-apiserver, and EtcdFlags to etcd's.
	Flags, EtcdFlags []string
	// Env is the variables of both. They get none of the user's but PATH.
	Env []string
	// Files are written where both programs run, for flags to name.
	Files map[string][]byte
}

// ControlPlane is a running API server.
type ControlPlane struct {
	// Config and the file Kubeconfig belong to an administrator.
	Config     *rest.Config
	Kubeconfig string
	// Certificate and Key are the server's, in PEM.
	Certificate, Key []byte

	binaries, dir   string
	options         Options
	flags           []string
	janitor         io.Closer
	etcd, apiServer *child.Process
}

// etcd listens on a socket in our own folder: it has no authentication.
const etcdURL = "unix://client:0"

// Start returns once the API server is ready. Call Stop when done.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	if options.Progress == nil {
		options.Progress = io.Discard
	}
	binaries, err := Binaries(ctx, options.Progress)
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(options.Progress, "Starting kube-apiserver and etcd on loopback.")
	dir, err := os.MkdirTemp("", "lull-control-plane-")
	if err != nil {
		return nil, err
	}
	plane := &ControlPlane{binaries: binaries, dir: dir, options: options, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err := plane.start(ctx); err != nil {
		plane.Stop()
		return nil, fmt.Errorf("start the control plane: %w", err)
	}
	return plane, nil
}

func (p *ControlPlane) start(ctx context.Context) error {
	if err := p.startJanitor(); err != nil {
		return err
	}
	address, err := child.FreeAddress()
	if err != nil {
		return err
	}
	if err := p.writeCredentials(address); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(address)
	p.flags = append([]string{
		"--etcd-servers=" + etcdURL, "--bind-address=127.0.0.1", "--secure-port=" + port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--token-auth-file=tokens.csv",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--authorization-mode=RBAC", "--allow-privileged=true",
		// No controller gives a namespace its default account.
		"--disable-admission-plugins=ServiceAccount",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}, p.options.Flags...)
	p.etcd, err = p.launch("etcd", append([]string{
		"--data-dir=data", "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL, "--listen-peer-urls=unix://peer:0",
		"--initial-advertise-peer-urls=unix://peer:0", "--initial-cluster=default=unix://peer:0",
		"--heartbeat-interval=20", "--election-timeout=100",
	}, p.options.EtcdFlags...)...)
	if err != nil {
		return err
	}
	return p.startAPIServer(ctx)
}

func (p *ControlPlane) writeCredentials(address string) error {
	serverCert, serverKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	accountsKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	p.Certificate, p.Key = serverCert, serverKey
	files := map[string][]byte{
		"server.crt": serverCert, "server.key": serverKey, "accounts.key": accountsKey,
		"tokens.csv": []byte(token + ",admin,admin,system:masters\n"),
	}
	maps.Copy(files, p.options.Files)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(p.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	p.Config = &rest.Config{Host: "https://" + address, BearerToken: token, QPS: -1}
	p.Config.CAData = serverCert
	return kubeconfig.Write(p.Kubeconfig, p.Config)
}

func (p *ControlPlane) launch(program string, args ...string) (*child.Process, error) {
	log, err := os.Create(filepath.Join(p.dir, program+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(filepath.Join(p.binaries, program), args...) //nolint:noctx // It runs until Stop.
	command.Dir, command.Stdout, command.Stderr = p.dir, log, log
	// The user's own variables would steer them: ETCD_WAL_DIR puts the data where nothing removes it.
	command.Env = append([]string{"PATH=" + os.Getenv("PATH")}, p.options.Env...)
	return child.Start(command)
}

func (p *ControlPlane) startAPIServer(ctx context.Context) (err error) {
	p.apiServer, err = p.launch("kube-apiserver", p.flags...)
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, false, func(ctx context.Context) (bool, error) {
		for program, process := range map[string]*child.Process{"etcd": p.etcd, "kube-apiserver": p.apiServer} {
			select {
			case <-process.Exited:
				output, _ := os.ReadFile(filepath.Join(p.dir, program+".log"))
				return false, fmt.Errorf("%s exited: %s", program, lastLines(output))
			default:
			}
		}
		// The namespace appears a moment after the server reports ready.
		ready := kubeconfig.Probe(ctx, p.Config, "/readyz") == nil
		return ready && kubeconfig.Probe(ctx, p.Config, "/api/v1/namespaces/default") == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("kube-apiserver was not ready within 3 minutes")
	}
	return err
}

// startJanitor has the data removed even if this process is killed, since it may hold a
// cluster's Secrets. The janitor's input ends when we do, and the servers die with us.
func (p *ControlPlane) startJanitor() (err error) {
	const script = `trap '' HUP INT TERM; read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }`
	command := exec.Command("/bin/sh", "-c", script, p.dir) //nolint:noctx // It must outlive every context.
	command.SysProcAttr, command.Env = &syscall.SysProcAttr{Setpgid: true}, []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	p.janitor, err = command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err == nil {
		go command.Wait() //nolint:errcheck // Stop removes the data itself.
	}
	return err
}

// EtcdSocket is the path at which etcd serves its clients.
func (p *ControlPlane) EtcdSocket() string { return p.Path(strings.TrimPrefix(etcdURL, "unix://")) }

// Path is that of a file which the flags name.
func (p *ControlPlane) Path(name string) string { return filepath.Join(p.dir, name) }

// RestartAPIServer kills the API server and starts it again, on the same
// address and data.
func (p *ControlPlane) RestartAPIServer(ctx context.Context) error {
	p.apiServer.Stop(0)
	return p.startAPIServer(ctx)
}

// Stop ends both processes and removes their data.
func (p *ControlPlane) Stop() {
	for _, process := range []*child.Process{p.apiServer, p.etcd} {
		if process != nil {
			process.Stop(0)
		}
	}
	_ = os.RemoveAll(p.dir) // It is in the system's temporary folder.
	if p.janitor != nil {
		_ = p.janitor.Close()
	}
}

func lastLines(output []byte) []byte {
	lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-3):], []byte(" / "))
}
