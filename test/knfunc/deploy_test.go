package knfunc_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	path string
}

func newWorkstation(t *testing.T) workstation {
	w := workstation{T: t, Cluster: rig.NewCluster(t), path: t.TempDir()}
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
	return w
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
	command := exec.CommandContext(w.Context(), rig.Program(w.T, "make"), append([]string{"-o", "build", "LULL=" + lulltest.Binary(w)}, args...)...)
	command.Dir, command.Env = rig.Root(), w.environment()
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
	objects, err := apply.Parse([]byte(lulltest.CLI{T: w}.Run(append([]string{"manifests", "--image", image}, args...)...).Exits(0).Stdout))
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

func TestDeployGivesWhatTheManifestsGive(t *testing.T) {
	w := newWorkstation(t)
	file := w.write("our choices.yaml", choices)
	manual := string(read(t, rig.Root(), "docs", "install.md"))

	for _, test := range []struct {
		variable       string
		args, deployed []string
	}{
		{"FUNCTIONS=podstatus workloadguard", []string{"podstatus", "workloadguard"}, []string{"podstatus", "workloadguard"}},
		{"CONFIG=" + file, []string{"-f", file}, []string{"flowconfig", "podstatus"}},
	} {
		output := w.mustMake("deploy", "IMAGE="+image, test.variable)
		require.Equal(t, len(test.deployed), strings.Count(output, "kn deployed"), output)
		for _, object := range w.manifests(test.args...) {
			live := w.live(object)
			require.NotNil(t, live, "%s %s", object.GetKind(), object.GetName())
			if object.GetKind() != knative.Services.Name || !slices.Contains(test.deployed, object.GetName()) {
				continue
			}
			lost, added := differences(t, object, live)
			require.Equal(t, []string{
				knative.TargetBurst, knative.Window, "enableServiceLinks", "name", "readOnlyRootFilesystem", "timeoutSeconds",
			}, lost)
			require.Equal(t, []string{
				"ADDRESS", "BUILT", "boson.dev/function", "function.knative.dev/deployer",
				"function.knative.dev/name", "function.knative.dev/runtime", knative.VisibilityLabel,
			}, added)
			for _, field := range lost {
				require.Contains(t, manual, "`"+field+"`", "the manual names what func.yaml cannot express")
			}
		}
	}
	requireGeneratedFilesAreCurrent(t)
}

func TestDeployWritesNothingAfterBadInput(t *testing.T) {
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
