package knfunc_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// workstation runs make against a cluster that has Knative's CRDs.
type workstation struct {
	*testing.T
	*rig.Cluster
	// path holds kn. dir has the Makefile, and program is what that builds.
	path, dir, program string
}

func newWorkstation(t *testing.T) workstation {
	w := workstation{T: t, Cluster: rig.NewCluster(t), path: t.TempDir(), dir: rig.Root(), program: lulltest.Binary(t)}
	for _, kind := range []kube.Kind{
		knative.Services.Kind, knative.Brokers.Kind, knative.Triggers.Kind,
		knative.APIServerSources.Kind, knative.PingSources.Kind, knative.ContainerSources.Kind,
	} {
		w.InstallCRD(t, kind)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(w.path, "kn")))
	rig.Program(t, "kubectl")
	w.playServing()
	return w
}

// playServing reports each generation of a Service as ready.
func (w workstation) playServing() {
	services := w.Applier.Dynamic.Resource(servicesResource)
	var playing sync.WaitGroup
	w.Cleanup(playing.Wait)
	playing.Go(func() {
		wait.UntilWithContext(w.Context(), func(ctx context.Context) {
			list, err := services.List(ctx, metav1.ListOptions{})
			if err != nil {
				return
			}
			for _, service := range list.Items {
				ready := map[string]any{"type": "Ready", "status": "True"}
				status := map[string]any{"observedGeneration": service.GetGeneration(), "conditions": []any{ready}}
				if !reflect.DeepEqual(service.Object["status"], status) {
					service.Object["status"] = status
					_, _ = services.Namespace(service.GetNamespace()).UpdateStatus(ctx, &service, metav1.UpdateOptions{}) // The next round tries again.
				}
			}
		}, 50*time.Millisecond)
	})
}

func (w workstation) environment() []string {
	return lulltest.Environment("KUBECONFIG="+w.Kubeconfig, "KUBECACHEDIR="+w.path, "PATH="+w.path+":"+os.Getenv("PATH"))
}

func (w workstation) write(name, content string) (path string) {
	path = filepath.Join(w.path, name)
	require.NoError(w, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w workstation) make(args ...string) (string, error) {
	command := exec.CommandContext(w.Context(), rig.Program(w.T, "make"), append([]string{"-o", "build", "LULL=" + w.program}, args...)...)
	command.Dir, command.Env = w.dir, w.environment()
	output, err := command.CombinedOutput()
	return string(output), err
}

func (w workstation) mustMake(args ...string) string {
	w.Helper()
	output, err := w.make(args...)
	require.NoError(w, err, output)
	return output
}

// manifests are what config/ would hold for these arguments.
func (w workstation) manifests(args ...string) []*unstructured.Unstructured {
	objects, err := apply.Parse([]byte(lulltest.CLI{T: w, Program: w.program}.Run(append([]string{"manifests", "--image", image}, args...)...).Exits(0).Stdout))
	require.NoError(w, err)
	return objects
}

// live is nil if the object does not exist.
func (w workstation) live(object *unstructured.Unstructured) *unstructured.Unstructured {
	found, err := w.Applier.Client(object).Get(w.Context(), object.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(w, err)
	return found
}

// leaves flattens an object into paths and values. Variables go by their name.
func leaves(into map[string]any, path string, value any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			leaves(into, path+" "+key, inner)
		}
	case []any:
		for i, inner := range value {
			if variable, _ := inner.(map[string]any); strings.HasSuffix(path, " env") {
				into[fmt.Sprint(path, " ", variable["name"])] = []any{variable["value"], variable["valueFrom"]}
			} else {
				leaves(into, fmt.Sprint(path, " ", i), inner)
			}
		}
	default:
		if value != "" {
			into[path] = value
		}
	}
	return into
}

var volumeDetail = regexp.MustCompile(` (volumes|volumeMounts) \d+ (name|readOnly)$`)

// differences names the fields that only func's Service lacks, and those that only it has.
func differences(t *testing.T, ours, funcs *unstructured.Unstructured) (lost, added []string) {
	flatten := func(service *unstructured.Unstructured) map[string]any {
		labels, _, _ := unstructured.NestedFieldNoCopy(service.Object, "metadata", "labels")
		fields := leaves(leaves(map[string]any{}, "spec", service.Object["spec"]), "labels", labels)
		// Each side names its volumes, and a ConfigMap is always mounted read-only.
		maps.DeleteFunc(fields, func(path string, _ any) bool { return volumeDetail.MatchString(path) })
		return fields
	}
	want, got := flatten(ours), flatten(funcs)
	only := func(these, others map[string]any) (names []string) {
		for path := range these {
			if _, both := others[path]; both {
				require.Equal(t, want[path], got[path], path)
			} else {
				names = append(names, path[strings.LastIndex(path, " ")+1:])
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return only(want, got), only(got, want)
}

// requireAsRendered requires all that kubectl would have applied, and nothing more
// in a function's Service than func's own marks.
func (w workstation) requireAsRendered(args ...string) {
	w.Helper()
	for _, object := range w.manifests(args...) {
		live := w.live(object)
		require.NotNil(w, live, "%s %s", object.GetKind(), object.GetName())
		if object.GetKind() != knative.Services.Name || object.GetName() == "deadletters" {
			continue
		}
		lost, added := differences(w.T, object, live)
		require.Empty(w, lost)
		require.Equal(w, []string{
			"ADDRESS", "BUILT", "boson.dev/function", "function.knative.dev/deployer",
			"function.knative.dev/name", "function.knative.dev/runtime", knative.VisibilityLabel,
		}, added)
		observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
		require.Equal(w, live.GetGeneration(), observed, "make waits for the last revision")
	}
}

func TestDeployGivesWhatTheManifestsGive_Long(t *testing.T) {
	w := newWorkstation(t)
	output := w.mustMake("deploy", "IMAGE="+image, "FUNCTIONS=podstatus workloadguard")
	require.Equal(t, 2, strings.Count(output, "kn deployed"), output)
	w.requireAsRendered("podstatus", "workloadguard", "--source", "quiet", "--mode", "plan")

	// The second deploy meets a Service, whose annotations func replaces.
	for _, text := range []string{choices, strings.Replace(choices, "idleWindow: 5m", "idleWindow: 7s", 1)} {
		file := w.write("our choices.yaml", text)
		w.mustMake("deploy", "IMAGE="+image, "CONFIG="+file)
		w.requireAsRendered("-f", file)
	}
	requireGeneratedFilesAreCurrent(t)
}

func TestDeployRemovesWhatItsFunctionsNoLongerHave_Long(t *testing.T) {
	w := newWorkstation(t)
	w.mustMake("deploy", "IMAGE="+image, "CONFIG="+w.write("stock.yaml", "{source: stock, mode: plan, functions: {podstatus: {cronJob: {}}, workloadguard: {}}}"))
	w.mustMake("deploy", "IMAGE="+image, "FUNCTIONS=podstatus", "MODE=apply")
	w.requireAsRendered("podstatus", "--mode", "apply")
	wanted := w.manifests("podstatus")
	for _, object := range w.manifests("-f", filepath.Join(w.path, "stock.yaml")) {
		isIt := func(other *unstructured.Unstructured) bool { return describe(other) == describe(object) }
		stays := object.GetLabels()["app.kubernetes.io/name"] != "podstatus" || slices.ContainsFunc(wanted, isIt)
		require.Equal(t, stays, w.live(object) != nil, describe(object))
	}
}

func TestACreatedModuleDeploysAlike_Long(t *testing.T) {
	w := newWorkstation(t)
	w.dir = filepath.Join(t.TempDir(), "limits")
	lulltest.CLI{T: t}.Run("create", w.dir, "--module", "example.com/limits", "--from", rig.Root()).Exits(0)
	w.program = filepath.Join(w.dir, "bin", "limits")
	file := filepath.Join(w.dir, "lull.yaml")
	shell := func(script string) {
		environment := slices.DeleteFunc(os.Environ(), func(variable string) bool { return !strings.HasPrefix(variable, "GO") })
		lulltest.CLI{T: t, Program: "sh", Env: append(environment, w.environment()...)}.Run("-ec", `cd "$0"; `+script, w.dir).Exits(0)
	}
	shell("make deploy IMAGE=" + image)
	w.requireAsRendered("-f", file)

	// As its README says for an image that func builds, which the stand-in cannot.
	patch := regexp.MustCompile(`(?m)^kubectl patch .*`).Find(read(t, w.dir, "README.md"))
	require.NotEmpty(t, patch)
	edited := strings.Replace(string(read(t, file)), "\nmode: plan", "\nmode: apply", 1)
	require.NoError(t, os.WriteFile(file, regexp.MustCompile(`(?m)^(# *)?image: .*`).ReplaceAll([]byte(edited), []byte("image: "+image)), 0o600))
	shell("bin/limits manifests -f lull.yaml | kubectl apply -f -; make func")
	shell("kn func deploy --path dist/func --image " + image + " --build=false --push=false")
	// The stand-in CRD has no short name.
	const services = "services.serving.knative.dev"
	shell(strings.Replace(string(patch), "ksvc", services, 1))
	shell("kubectl wait -n lull-system " + services + "/limits --for condition=Ready")
	w.requireAsRendered("-f", file)
	require.Contains(t, string(read(t, w.dir, "dist", "func", "func.yaml")), "value: apply")
}

func TestDeployWritesNothingAfterBadInput_Long(t *testing.T) {
	w := newWorkstation(t)
	for cause, args := range map[string][]string{
		"set IMAGE":                       {"FUNCTIONS=podstatus"},
		`no function "podstats"`:          {"IMAGE=" + image, "FUNCTIONS=podstats"},
		`no function "*"`:                 {"IMAGE=" + image, "FUNCTIONS=*"},
		"FLOWCONFIG_TEMPLATE must be set": {"IMAGE=" + image, "FUNCTIONS=podstatus flowconfig"},
		"missing.yaml":                    {"IMAGE=" + image, "CONFIG=missing.yaml"},
		"'false' does not run":            {"IMAGE=" + image, "FUNC=false"},
	} {
		output, err := w.make(append([]string{"deploy"}, args...)...)
		require.Error(t, err, output)
		require.Contains(t, output, cause)
	}
	for _, object := range w.manifests("podstatus") {
		require.Nil(t, w.live(object))
	}
}
