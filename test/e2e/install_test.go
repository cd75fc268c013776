//go:build e2e

package e2e_test

import (
	"bytes"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/local/standin"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/sources"
)

func testdata(name string) string { return filepath.Join(rig.Root(), "test", "e2e", "testdata", name) }

// run runs kubectl. No argument may hold a space.
func run(t *testing.T, stdin []byte, args string) (string, error) {
	command := exec.CommandContext(t.Context(), "kubectl", strings.Fields(args)...)
	command.Stdin = bytes.NewReader(stdin)
	output, err := command.CombinedOutput()
	return string(output), err
}

func kubectl(t *testing.T, args string) string {
	t.Helper()
	output, err := run(t, nil, args)
	require.NoError(t, err, output)
	return output
}

func apply(t *testing.T, documents []byte) {
	t.Helper()
	output, err := run(t, documents, "apply -f -")
	require.NoError(t, err, output)
}

func applyFile(t *testing.T, name string) {
	t.Helper()
	documents, err := os.ReadFile(testdata(name))
	require.NoError(t, err)
	apply(t, documents)
}

func await(t *testing.T, args string) {
	t.Helper()
	kubectl(t, "wait --timeout 3m "+args)
}

// install applies the manifests, and does Knative's part: a Deployment for each
// Service and source, with the pod exactly as shipped, and a Broker.
func install(t *testing.T) {
	file, err := config.Read(testdata("lull.yaml"))
	require.NoError(t, err)
	chosen, err := file.Resolve(functions.All(), nil, nil)
	require.NoError(t, err)
	folders, err := manifests.Render(chosen)
	require.NoError(t, err)
	for _, fn := range chosen.Selected {
		for _, kind := range standin.ForeignKinds(fn.Spec) {
			apply(t, standin.CRD(kind))
		}
	}

	broker := startBroker(t)
	var objects []manifests.Object
	for _, object := range manifests.Objects(folders...) {
		switch object := object.(type) {
		case *knative.Service:
			pod := corev1.PodTemplateSpec{ObjectMeta: object.Spec.Template.ObjectMeta, Spec: object.Spec.Template.Spec.PodSpec}
			objects = append(objects, deployment(object.ObjectMeta, pod), &corev1.Service{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: object.ObjectMeta,
				Spec: corev1.ServiceSpec{Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: service.DefaultPort}}},
			})
		case *knative.ContainerSource:
			container := &object.Spec.Template.Spec.Containers[0]
			container.Env = append(container.Env, corev1.EnvVar{Name: "K_SINK", Value: broker})
			objects = append(objects, deployment(object.ObjectMeta, object.Spec.Template))
		case *batchv1.CronJob:
			// Until its own test, repairs must come from events.
			object.Spec.Suspend = new(true)
			objects = append(objects, object)
		case *knative.Broker, *knative.Trigger, *knative.PingSource:
		default:
			objects = append(objects, object)
		}
	}
	documents, err := manifests.YAML(objects)
	require.NoError(t, err)
	apply(t, documents)
	await(t, "-n lull-system deployments --all --for condition=Available")
}

func deployment(meta metav1.ObjectMeta, pod corev1.PodTemplateSpec) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta,
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod},
	}
}

// startBroker hands each event to the function that it is stamped for. The
// source retries what fails.
func startBroker(t *testing.T) (address string) {
	listener, err := service.Listen(t.Context(), net.JoinHostPort(os.Getenv("NODE_ADDRESS"), "0"))
	require.NoError(t, err)
	server := &http.Server{Handler: &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		// A failed look-up gives an address that fails the delivery.
		ip, _ := run(t, nil, "get -n lull-system -o jsonpath={.spec.clusterIP} service/"+request.In.Header.Get("Ce-"+sources.FunctionExtension))
		request.SetURL(&url.URL{Scheme: "http", Host: net.JoinHostPort(ip, "8080")})
	}}}
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}
