package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/controlplane"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/runtime/record"
)

//go:embed fixtures
var fixtures embed.FS

func fixture(name string) []byte {
	data, err := fixtures.ReadFile("fixtures/" + name)
	if err != nil {
		panic(err)
	}
	return data
}

// patience bounds every wait.
const patience = 3 * time.Minute

func await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, done); err != nil {
		return fmt.Errorf("wait for %s: %w", what, err)
	}
	return nil
}

// cluster is the one control plane of a run, with lull installed.
type cluster struct {
	*controlplane.ControlPlane
	programs programs
	core     *corev1client.CoreV1Client
	applier  *apply.Applier
	ec2      *ec2sim.Server
	install  *config.Install
	objects  []manifests.Object
	dir      string

	nodes      int
	unconfined bool
	models     map[string]*corev1.Pod
	// ticks makes each heartbeat differ from the last.
	ticks atomic.Int64
}

func startCluster(ctx context.Context, programs programs, dir string) (_ *cluster, err error) {
	c := &cluster{programs: programs, dir: dir}
	defer func() {
		if err != nil {
			c.stop()
		}
	}()
	if c.ec2, err = ec2sim.Start(time.Now); err != nil {
		return nil, err
	}
	if c.install, err = installFor(c.ec2.URL); err != nil {
		return nil, err
	}
	folders, err := manifests.Render(c.install)
	if err != nil {
		return nil, err
	}
	c.objects = manifests.Objects(folders...)
	if c.ControlPlane, err = runner.StartCluster(ctx, os.Stderr, c.install); err != nil {
		return nil, err
	}
	if c.core, err = coreClient(c.Config); err != nil {
		return nil, err
	}
	if c.applier, err = apply.New(c.Config); err != nil {
		return nil, err
	}
	// The runner applies the manifests, which stay when it stops.
	installer, err := runner.Start(ctx, runner.Options{
		Config: c.Config, Install: c.install, Executable: programs.lull, Inherited: ec2sim.Environment(),
		Address: "127.0.0.1:0", Report: func(string, string) {}, Logs: io.Discard,
	})
	if err != nil {
		return nil, err
	}
	installer.Stop()
	if err := c.applier.Apply(ctx, fixture("base.yaml")); err != nil {
		return nil, err
	}
	return c, c.makeModels(ctx)
}

func installFor(ec2URL string) (*config.Install, error) {
	file, err := config.Parse(fixture("lull.yaml"))
	if err != nil {
		return nil, err
	}
	settings := file.Functions["vpcnode"].Settings
	settings["vpcID"], settings["region"], settings["ec2Endpoint"] = ec2sim.VPC, ec2sim.Region, config.Value(ec2URL)
	return file.Resolve(functions.All(), nil, nil)
}

func coreClient(config *rest.Config) (*corev1client.CoreV1Client, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.ContentType, config.DisableCompression = -1, runtime.ContentTypeProtobuf, true
	return corev1client.NewForConfig(config)
}

func (c *cluster) stop() {
	if c.ControlPlane != nil {
		c.Stop()
	}
	if c.ec2 != nil {
		c.ec2.Close()
	}
}

func (c *cluster) etcdSocket() string { return filepath.Join(filepath.Dir(c.Kubeconfig), "client:0") }

func ofType[T manifests.Object](objects []manifests.Object) (matching []T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			matching = append(matching, typed)
		}
	}
	return matching
}

// confine puts lull's admission policies in force, or takes them away: the
// server spends time on them for every account, and a peer would have none.
func (c *cluster) confine(ctx context.Context, on bool) error {
	if c.unconfined != on {
		return nil
	}
	c.unconfined = !on
	for _, binding := range ofType[*admissionv1.ValidatingAdmissionPolicyBinding](c.objects) {
		document, err := manifests.YAML([]manifests.Object{binding})
		if err != nil {
			return err
		}
		if on {
			err = c.applier.Apply(ctx, document)
		} else {
			err = c.applier.Dynamic.Resource(admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings")).
				Delete(ctx, binding.Name, metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	account, err := c.applier.As(ctx, c.install.Namespace, record.Name(podstatus))
	if err != nil {
		return err
	}
	client, err := coreClient(account)
	if err != nil {
		return err
	}
	return await(ctx, "the admission policies", func(ctx context.Context) (bool, error) {
		_, err := client.Pods(offloaded).Patch(ctx, podName(failing, 0), types.MergePatchType,
			[]byte(`{"metadata":{"labels":{"other":"label"}}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			return on, nil
		}
		return !on, err
	})
}
