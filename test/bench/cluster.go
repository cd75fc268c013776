package main

import (
	"context"
	"embed"
	"fmt"
	"path/filepath"
	"slices"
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
	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/kube"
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

// waitLimit bounds every wait.
const waitLimit = 90 * time.Second

func await(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, waitLimit, true, done); err != nil {
		return fmt.Errorf("wait for %s: %w", what, err)
	}
	return nil
}

// cluster is a control plane with lull installed.
type cluster struct {
	*controlplane.ControlPlane
	programs programs
	core     *corev1client.CoreV1Client
	admin    *kube.Cluster
	applier  *apply.Applier
	store    store
	ec2      *ec2sim.Server
	dir      string

	// shipped is the install with each source. The one that runs is the quiet
	// source's, with shortPatience.
	shipped map[string]*config.Install
	install *config.Install
	objects []manifests.Object

	nodes      int
	podsTaken  int
	unconfined bool
	models     map[string]*corev1.Pod
	// ticks makes each heartbeat differ from the last.
	ticks atomic.Int64
}

// setup is how a cluster differs from the defaults.
type setup struct {
	// maxUnavailable is flowconfig's.
	maxUnavailable string
	// flags are kube-apiserver's.
	flags []string
}

func startCluster(ctx context.Context, programs programs, dir string, with setup) (*cluster, error) {
	c := &cluster{programs: programs, dir: dir}
	if err := c.start(ctx, with); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *cluster) start(ctx context.Context, with setup) (err error) {
	c.ec2, err = ec2sim.Start(time.Now)
	if err != nil {
		return err
	}
	if err := c.resolveInstalls(with); err != nil {
		return err
	}
	c.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{Flags: with.flags})
	if err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if err := runner.InstallStandIns(ctx, c.Config, c.install); err != nil {
		return err
	}
	installer, err := runner.NewInstaller(c.Config, c.install)
	if err != nil {
		return err
	}
	c.objects = installer.Objects
	if err := installer.Apply(ctx); err != nil {
		return err
	}
	if err := c.applier.Apply(ctx, fixture("base.yaml")); err != nil {
		return err
	}
	return c.makeModels(ctx)
}

func (c *cluster) connect() (err error) {
	c.store = newStore(filepath.Join(filepath.Dir(c.Kubeconfig), "client:0"))
	c.core, err = coreClient(c.Config)
	if err != nil {
		return err
	}
	c.admin, err = kube.Connect(c.Config, config.DefaultConcurrency)
	if err != nil {
		return err
	}
	c.applier, err = apply.New(c.Config)
	return err
}

func (c *cluster) resolveInstalls(with setup) error {
	file, err := config.Parse(fixture("lull.yaml"))
	if err != nil {
		return err
	}
	settings := file.Functions[vpcnode].Settings
	settings["vpcID"], settings["region"], settings["ec2Endpoint"] = ec2sim.VPC, ec2sim.Region, config.Value(c.ec2.URL)
	if with.maxUnavailable != "" {
		file.Functions[flowconfig].Settings["maxUnavailable"] = config.Value(with.maxUnavailable)
	}
	c.shipped = map[string]*config.Install{}
	for _, source := range []string{config.QuietSource, config.StockSource} {
		file.Source = source
		c.shipped[source], err = file.Resolve(functions.All(), nil, nil)
		if err != nil {
			return err
		}
	}
	c.install = new(*c.shipped[config.QuietSource])
	c.install.Selected = slices.Clone(c.install.Selected)
	for i, fn := range c.install.Selected {
		watches := slices.Clone(fn.Spec.Watches)
		for j := range watches {
			watches[j].Patience = min(watches[j].Patience, shortPatience)
		}
		c.install.Selected[i].Spec.Watches = watches
	}
	return nil
}

// beside applies another install, and gives a view of the cluster that starts its processes and its source.
func (c *cluster) beside(ctx context.Context, install *config.Install) (*cluster, error) {
	installer, err := runner.NewInstaller(c.Config, install)
	if err != nil {
		return nil, err
	}
	view := &cluster{
		ControlPlane: c.ControlPlane, programs: c.programs, admin: c.admin, applier: c.applier, dir: c.dir,
		install: install, objects: installer.Objects,
	}
	return view, installer.Apply(ctx)
}

func (c *cluster) reader() *kube.Client { return c.admin.NewClient(kube.Plan) }

func (c *cluster) recordOf(ctx context.Context, function string) (record.Stored, error) {
	return record.Read(ctx, c.admin, c.install.Namespace, function)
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
