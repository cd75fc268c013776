package knfunc_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/functions/vpcnode"
	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
)

func (w workstation) create(documents string) []*unstructured.Unstructured {
	require.NoError(w, w.Applier.Apply(w.Context(), []byte(documents)))
	objects, err := apply.Parse([]byte(documents))
	require.NoError(w, err)
	return objects
}

func describe(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}

const guardedWorkload = `---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: resolver}
spec:
  selector: {matchLabels: {app: resolver}}
  template: {metadata: {labels: {app: resolver}}, spec: {containers: [{name: app, image: app}]}}
---` + missingDeployment

func TestUndeployStrandsNoFinalizerAndKeepsWhatIsGuarded_Long(t *testing.T) {
	w := newWorkstation(t)
	spec, _ := vpcnode.Function.Configure(map[string]string{"VPCNODE_PROVISION": "true"}) // Its finalizer needs no other setting.
	w.InstallCRDs(t, spec)
	ec2 := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("EC2 was called") }))
	defer ec2.Close()
	file := w.write("lull.yaml", `
source: stock
mode: apply
functions:
  workloadguard: {cronJob: {}}
  vpcnode: {settings: {clusterName: test, vpcID: vpc-01234567, region: eu-west-1, provision: true, ec2Endpoint: "`+ec2.URL+`"}}`)
	w.mustMake("deploy", "IMAGE="+image, "CONFIG="+file)
	installed := w.manifests("-f", file)
	require.NoError(t, w.Applier.Apply(t.Context(), api.CRD), "this waits until guards are served")
	kept := w.create(guardedWorkload)
	node := w.create(`{apiVersion: vpcresources.k8s.aws/v1alpha1, kind: CNINode,
  metadata: {name: worker, finalizers: [example.com/other, ` + spec.Finalizers[0].Name + `]}}`)[0]

	w.mustMake("undeploy", "CONFIG="+file, "FUNCTIONS=vpcnode")
	require.Equal(t, []string{"example.com/other"}, w.live(node).GetFinalizers())
	for _, object := range installed {
		require.Equal(t, object.GetLabels()[manifests.NameLabel] == "vpcnode", w.live(object) == nil, describe(object))
	}

	output, err := w.make("undeploy", "CONFIG="+file)
	require.Error(t, err, output)
	require.Contains(t, output, "pass --yes")
	w.mustMake("undeploy", "CONFIG="+file, "YES=1")
	for _, object := range installed {
		if object.GetKind() == "Namespace" || object.GetKind() == "CustomResourceDefinition" {
			kept = append(kept, object)
		} else {
			require.Nil(t, w.live(object), describe(object))
		}
	}
	for _, object := range kept {
		require.NotNil(t, w.live(object), describe(object))
		require.Nil(t, w.live(object).GetDeletionTimestamp(), describe(object))
	}
}

func (w workstation) apply(path string) {
	command := exec.CommandContext(w.Context(), "kubectl", "apply", "-f", path)
	command.Env = w.environment()
	output, err := command.CombinedOutput()
	require.NoError(w, err, string(output))
}

// upgrade runs the manual's own commands on a lull.yaml, and returns what they print.
func (w workstation) upgrade(choices string) string {
	steps := regexp.MustCompile("(?s)## Upgrading.*?```bash\n(.*?)```").FindSubmatch(read(w.T, rig.Root(), "docs", "guides", "install.md"))
	require.NotNil(w, steps)
	w.write("lull.yaml", choices)
	command := exec.CommandContext(w.Context(), "bash", "-c", string(steps[1]))
	command.Dir, command.Env = w.path, w.environment()
	// The last step is lull doctor, which rightly finds that Knative does not run.
	output, _ := command.CombinedOutput()
	return string(output)
}

// The manual takes an install from the release to another shape, and back. All
// the while a second team's file has a function in the same namespace.
func TestUpgradePrunesWhatIsNoLongerWantedAndNothingOfAnotherFile_Long(t *testing.T) {
	w := newWorkstation(t)
	require.NoError(t, os.Symlink(lulltest.Binary(t), filepath.Join(w.path, "lull")))
	released := filepath.Join(rig.Root(), "test", "knfunc", "testdata", "released-quiet.yaml")
	before, err := apply.Parse(read(t, released))
	require.NoError(t, err)
	w.apply(released)

	const stock = "{source: stock, mode: apply, functions: {podstatus: {}, workloadguard: {cronJob: {}}}}"
	const quiet = "{mode: apply, admissionPolicies: false, functions: {podstatus: {}, workloadguard: {}}}"
	theirs := w.manifests("nodepodprobe", "--source", "quiet")
	rendered := lulltest.CLI{T: t}.Run("manifests", "nodepodprobe", "--source", "quiet").Exits(0).Stdout
	w.apply(w.write("theirs.yaml", rendered))
	for _, choices := range []string{quiet, stock, quiet} {
		wanted := w.manifests("-f", w.write("lull.yaml", choices))
		printed := w.upgrade(choices)
		for _, object := range slices.Concat(before, wanted, theirs) {
			isIt := func(other *unstructured.Unstructured) bool { return describe(other) == describe(object) }
			isWanted := slices.ContainsFunc(slices.Concat(wanted, theirs), isIt)
			require.Equal(t, isWanted, w.live(object) != nil, "%s, after:\n%s", describe(object), printed)
		}
		before = wanted
	}
}
