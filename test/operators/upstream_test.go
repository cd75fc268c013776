package operators

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/install/apply"
)

// upstream is someone else's main package, and an edit for it to act on.
type upstream struct {
	name string
	// namespace holds its Lease and all that it writes.
	namespace string
	// main is a tool of this module. crds is a pattern in module's folder.
	main, module, crds string
	// configVersion is the apiVersion of its configuration file, if it reads one.
	configVersion string

	// first is one object. The program has done with it once the JSONPath status gives settled.
	first, status, settled string
	// edit changes first, and adds another object. No webhook runs, so both spell out the defaults.
	edit string
	// writes are what the program does about the edit, so that two empty results cannot pass as equal.
	writes []string
}

var upstreams = []*upstream{upstreamJobSet, upstreamLWS, upstreamSample}

const plannedJobSet = `
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {namespace: jobset-system, name: %s}
spec:
  suspend: %t
  network: {enableDNSHostnames: true, publishNotReadyAddresses: true}
  startupPolicy: {startupPolicyOrder: AnyOrder}
  successPolicy: {operator: All}
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 2
          completions: 2
          completionMode: Indexed
          template:
            spec: {restartPolicy: Never, containers: [{name: main, image: app}]}
`

var upstreamJobSet = &upstream{
	name: "JobSet", namespace: "jobset-system",
	main: "sigs.k8s.io/jobset", module: "sigs.k8s.io/jobset", crds: "config/components/crd/bases/*.yaml",
	configVersion: "config.jobset.x-k8s.io/v1alpha1",

	first:  fmt.Sprintf(plannedJobSet, "train", true),
	status: "{.status.replicatedJobsStatus[0].suspended}", settled: "2",
	edit: fmt.Sprintf(plannedJobSet+"---"+plannedJobSet, "train", false, "tune", false),
	writes: []string{
		"patch JobSet/train", "patch Job/train-workers-0", "patch Job/train-workers-1",
		"patch JobSet/tune", "create Job/tune-workers-0", "create Job/tune-workers-1", "create Service/tune",
	},
}

const plannedLWS = `
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {namespace: lws-system, name: %s}
spec:
  replicas: %d
  networkConfig: {subdomainPolicy: Shared}
  rolloutStrategy: {type: RollingUpdate, rollingUpdateConfiguration: {partition: 0, maxUnavailable: 1, maxSurge: 0}}
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec: {containers: [{name: main, image: app}]}
`

var upstreamLWS = &upstream{
	name: "LeaderWorkerSet", namespace: "lws-system",
	main: "sigs.k8s.io/lws/cmd", module: "sigs.k8s.io/lws", crds: "config/crd/bases/*.yaml",
	configVersion: "config.lws.x-k8s.io/v1alpha1",

	first:  fmt.Sprintf(plannedLWS, "serve", 1),
	status: "{.status.conditions[0].type}", settled: "Progressing",
	edit: fmt.Sprintf(plannedLWS+"---"+plannedLWS, "serve", 3, "embed", 2),
	writes: []string{
		"patch StatefulSet/serve",
		"patch LeaderWorkerSet/embed", "create StatefulSet/embed", "create Service/embed",
	},
}

const plannedFoo = `
apiVersion: samplecontroller.k8s.io/v1alpha1
kind: Foo
metadata: {namespace: sample, name: %[1]s}
spec: {deploymentName: %[1]s, replicas: %[2]d}
`

// upstreamSample is on plain client-go, and ignores KUBECONFIG. In a plan it uses the in-cluster configuration.
var upstreamSample = &upstream{
	name: "sample-controller", namespace: "sample",
	main: "k8s.io/sample-controller", module: "k8s.io/sample-controller", crds: "artifacts/examples/crd-status-subresource.yaml",

	first:  fmt.Sprintf(plannedFoo, "web", 1),
	status: "{.status.availableReplicas}", settled: "0",
	edit:   fmt.Sprintf(plannedFoo, "web", 4) + "---" + fmt.Sprintf(plannedFoo, "api", 2),
	writes: []string{"patch Deployment/web", "patch Foo/api", "create Deployment/api"},
}

// binary is in the build cache, so it is linked only once.
func (u *upstream) binary(t *testing.T) string { return runGo(t, "tool", "-n", u.main) }

// config keeps leader election on. Its certificate is found on disk, as when cert-manager provides it.
func (u *upstream) config() string {
	return fmt.Sprintf(`
apiVersion: %s
kind: Configuration
leaderElection: {leaderElect: true, resourceNamespace: %s}
internalCertManagement: {enable: false}
`, u.configVersion, u.namespace)
}

// command is how a plan runs it. It binds its usual ports, since a sandbox has a network of its own.
func (u *upstream) command(t *testing.T) []string {
	if u.configVersion == "" {
		return []string{u.binary(t)}
	}
	return []string{u.binary(t), "--config", writeFile(t, "config.yaml", u.config())}
}

// onLoopback is a command with a port of its own, and more lines for its configuration.
func (u *upstream) onLoopback(t *testing.T, more string) []string {
	if u.configVersion == "" {
		return []string{"/bin/sh", "-c", `exec "$0" --kubeconfig "$KUBECONFIG"`, u.binary(t)}
	}
	address, err := child.FreeAddress()
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	certificates, _ := servingCertificate(t)
	return []string{u.binary(t), "--config", writeFile(t, "config.yaml", u.config()+fmt.Sprintf(`
webhook: {host: %s, port: %s, certDir: %q}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
%s
`, host, port, certificates, more))}
}

// start runs it on the cluster itself until the test ends.
func (u *upstream) start(t *testing.T, c *cluster) {
	program{command: u.onLoopback(t, ""), env: []string{"KUBECONFIG=" + c.Kubeconfig}}.startPlainly(t)
}

func (u *upstream) crdFiles(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(moduleDir(t, u.module), u.crds))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func (u *upstream) install(t *testing.T, c *cluster) {
	c.createNamespace(t, u.namespace)
	for _, path := range u.crdFiles(t) {
		require.NoError(t, c.applier.Apply(t.Context(), readFile(t, path)))
	}
}

// settle makes the first object, and waits until the program has done with it.
func (u *upstream) settle(t *testing.T, c *cluster) {
	object := c.kubectlApply(t, u.first)[0]
	path := jsonpath.New("status")
	require.NoError(t, path.Parse(u.status))
	require.NoError(t, retry(t.Context(), func(ctx context.Context) error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		var status strings.Builder
		if err := path.Execute(&status, object.Object); err != nil {
			return err
		}
		if status.String() != u.settled {
			return fmt.Errorf("%s is %s", u.status, status.String())
		}
		return nil
	}))
}

// kubectlApply gives each object as it was stored, before any controller had acted on it.
func (c *cluster) kubectlApply(t *testing.T, documents string) []*unstructured.Unstructured {
	objects, err := apply.Parse([]byte(documents))
	require.NoError(t, err)
	for _, object := range objects {
		require.NoError(t, c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("kubectl")))
	}
	return objects
}
