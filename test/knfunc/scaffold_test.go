package knfunc_test

import (
	"debug/elf"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/base/kubeconfig"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const scaffoldMain = `package main

import (
	"log"

	runtime "knative.dev/func-go/http"

	"lull.dev/lull"
)

func main() {
	if err := runtime.Start(lull.New()); err != nil {
		log.Fatal(err)
	}
}
`

// buildScaffold builds the root package as func does: from another module,
// which has our requirements, func's runtime and func's own older pins.
func buildScaffold(t *testing.T, tree string, environment []string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	files := map[string][]byte{"main.go": []byte(scaffoldMain), "go.mod": read(t, tree, "go.mod"), "go.sum": read(t, tree, "go.sum")}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	root, err := readFuncYAML(rig.Root())
	require.NoError(t, err)
	environment = append(environment, "CGO_ENABLED=0", "GOWORK=off")
	for _, variable := range root.Build.Envs {
		environment = append(environment, variable.Name+"="+variable.Value)
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=scaffold", "-require=lull.dev/lull@v0.0.0", "-replace=lull.dev/lull=" + tree,
			"-require=knative.dev/func-go@v0.22.0", "-require=github.com/rs/zerolog@v1.35.1", "-require=golang.org/x/sys@v0.47.0"},
		append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "function"}, flags...),
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = dir, append(os.Environ(), environment...)
		output, err := command.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	return filepath.Join(dir, "function")
}

// func's host builder makes this platform too, where an int has 32 bits.
func TestScaffoldBuildsForArm_Long(t *testing.T) {
	program, err := elf.Open(buildScaffold(t, builderTree(t), []string{"GOOS=linux", "GOARCH=arm", "GOARM=7"}, "-trimpath"))
	require.NoError(t, err)
	defer program.Close()
	require.Equal(t, elf.EM_ARM, program.Machine)
}

const unmarkedPod = `
{apiVersion: v1, kind: Node, metadata: {name: remote, labels: {liqo.io/type: virtual-node}}, status: {conditions: [{type: Ready, status: "False"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: cart, labels: {liqo.io/shadowPod: "true"}},
  spec: {nodeName: remote, containers: [{name: app, image: app}]}}
`

const missingDeployment = `
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: dns}
spec: {workloads: [{manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {namespace: kube-system, name: resolver}}}]}
`

func TestRootServicePlansForAllFunctionsAndCannotWrite_Long(t *testing.T) {
	cluster := rig.NewCluster(t)
	root, err := readFuncYAML(rig.Root())
	require.NoError(t, err)
	for _, name := range []string{"config/0-setup/namespace.yaml", "deploy/kn-func/rbac.yaml"} {
		require.NoError(t, cluster.Applier.Apply(t.Context(), read(t, rig.Root(), name)))
	}
	for _, fn := range functions.All() {
		spec, _ := fn.Configure(nil) // Permissions are known even if settings are missing.
		if fn.Name != "nodepodprobe" {
			cluster.InstallCRDs(t, spec)
		}
		rig.Eventually(t, "the account can plan for "+fn.Name, func() bool {
			needed := manifests.Permissions(fn.Name, root.Namespace, spec, kube.Plan)
			missing, err := access.Missing(t.Context(), cluster.Admin, root.Namespace, root.Deploy.ServiceAccountName, needed)
			require.NoError(t, err)
			isAnotherRight := func(right string) bool { return !regexp.MustCompile(`^(patch|create) leases`).MatchString(right) }
			return len(missing) > 0 && !slices.ContainsFunc(missing, isAnotherRight)
		})
	}
	requireOnlyReads(t, read(t, rig.Root(), "deploy", "kn-func", "rbac.yaml"))
	require.NoError(t, cluster.Applier.Apply(t.Context(), []byte("---"+unmarkedPod+"---"+missingDeployment)))

	config, err := cluster.Applier.As(t.Context(), root.Namespace, root.Deploy.ServiceAccountName)
	require.NoError(t, err)
	credentials := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, kubeconfig.Write(credentials, config))
	command := exec.CommandContext(t.Context(), buildScaffold(t, rig.Root(), nil))
	address, err := child.FreeAddress()
	require.NoError(t, err)
	command.Env, command.Stderr = lulltest.Environment("KUBECONFIG="+credentials, "LISTEN_ADDRESS="+address), t.Output()
	for _, variable := range root.Run.Envs {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	process, err := child.Start(command)
	require.NoError(t, err)
	defer process.Stop(0)

	url := "http://" + address
	rig.Eventually(t, "the function is ready", func() bool {
		code, _ := call(t, http.MethodGet, url+"/health/readiness", "", "")
		return code == http.StatusOK
	})
	tokenOf := func(account string) string {
		config, err := cluster.Applier.As(t.Context(), root.Namespace, account, "lull.dev/lull-system/planner")
		require.NoError(t, err)
		return config.BearerToken
	}
	require.NoError(t, cluster.Applier.Apply(t.Context(), []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: lull-system, name: other}}")))
	token := tokenOf(root.Deploy.ServiceAccountName)
	for event, planned := range map[string][]string{
		lulltest.CLI{T: t}.Run("event", "node", "remote").Exits(0).Stdout:                         {"cart"},
		`{"specversion": "1.0", "id": "1", "source": "test", "type": "dev.knative.sources.ping"}`: {"cart", "resolver"},
	} {
		for others, refusal := range map[string]int{"": http.StatusUnauthorized, tokenOf("other"): http.StatusForbidden} {
			code, answer := call(t, http.MethodPost, url, others, event)
			require.Equal(t, refusal, code, answer)
		}
		code, answer := call(t, http.MethodPost, url, token, event)
		require.Equal(t, http.StatusOK, code, answer)
		for _, name := range planned {
			require.Contains(t, answer, name)
		}
	}
	code, _ := call(t, http.MethodPost, url, token, "{}")
	require.Equal(t, http.StatusBadRequest, code)
	pod, err := kube.Pods.Get(t.Context(), cluster.Client(), "default", "cart")
	require.NoError(t, err)
	require.NotContains(t, pod.Labels, "liqo.io/remote-unavailable")

	process.Stop(time.Minute)
	require.Zero(t, command.ProcessState.ExitCode())
}

func requireOnlyReads(t *testing.T, documents []byte) {
	t.Helper()
	objects, err := apply.Parse(documents)
	require.NoError(t, err)
	var verbs []string
	for _, object := range objects {
		var role rbacv1.ClusterRole
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
		for _, rule := range role.Rules {
			// A review stores nothing.
			if !slices.Equal(rule.Resources, []string{"tokenreviews"}) {
				verbs = append(verbs, rule.Verbs...)
			}
			require.NotContains(t, rule.Resources, "secrets")
		}
	}
	require.Equal(t, []string{"get", "list"}, slices.Compact(slices.Sorted(slices.Values(verbs))))
}

// call gives the code 0 if nothing answers.
func call(t *testing.T, method, url, token, event string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(event))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/cloudevents+json")
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(answer)
}
