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

func TestUndeployStrandsNoFinalizerAndKeepsWhatIsGuarded(t *testing.T) {
	w := newWorkstation(t)
	spec, _ := vpcnode.Function.Configure(map[string]string{"VPCNODE_PROVISION": "true"}) // Its finalizer needs no other setting.
	w.InstallCRDs(t, spec)
	ec2 := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("EC2 was called") }))
	defer ec2.Close()
	file := w.write("lull.yaml", `
functions:
  workloadguard: {cronJob: {}}
  vpcnode: {settings: {clusterName: test, vpcID: vpc-01234567, region: eu-west-1, provision: true, ec2Endpoint: "`+ec2.URL+`"}}`)
	w.mustMake("deploy", "IMAGE="+image, "CONFIG="+file)
	installed := w.manifests("-f", file)
	require.NoError(t, w.Applier.Apply(t.Context(), api.CRD), "this waits until guards are served")
	kept := w.create(guardedWorkload)
	node := w.create(`{apiVersion: vpcresources.k8s.aws/v1alpha1, kind: CNINode, metadata: {name: worker, finalizers: [example.com/other, ` + spec.Finalizers[0].Name + `]}}`)[0]

	w.mustMake("undeploy", "CONFIG="+file, "FUNCTIONS=vpcnode")
	require.Equal(t, []string{"example.com/other"}, w.live(node).GetFinalizers())
	for _, object := range installed {
		require.Equal(t, object.GetLabels()[manifests.NameLabel] == "vpcnode", w.live(object) == nil, describe(object))
	}

	w.mustMake("undeploy", "CONFIG="+file)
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

// The manual's own commands take an install to another shape, and back.
func TestUpgradeAndRollbackPruneWhatIsNoLongerWanted(t *testing.T) {
	if _, err := exec.LookPath("kubectl"); err != nil {
		t.Skip("pruning is kubectl's work, and kubectl is not on PATH")
	}
	steps := regexp.MustCompile("(?s)## Upgrading.*?```bash\n(.*?)```").FindSubmatch(read(t, rig.Root(), "docs", "install.md"))
	require.NotNil(t, steps)
	w := newWorkstation(t)
	require.NoError(t, os.Symlink(lulltest.Binary(t), filepath.Join(w.path, "lull")))

	const stock = "functions: {podstatus: {}, workloadguard: {cronJob: {}}}"
	const quiet = "{source: quiet, networkPolicy: false, admissionPolicies: false, functions: {podstatus: {}, workloadguard: {}}}"
	var before []*unstructured.Unstructured
	for _, choices := range []string{stock, quiet, stock} {
		wanted := w.manifests("-f", w.write("lull.yaml", choices))
		command := exec.CommandContext(t.Context(), "bash", "-c", string(steps[1]))
		command.Dir, command.Env = w.path, w.environment()
		// The last step is lull doctor, which rightly finds that Knative does not run.
		output, _ := command.CombinedOutput()

		for _, object := range slices.Concat(before, wanted) {
			isWanted := slices.ContainsFunc(wanted, func(other *unstructured.Unstructured) bool { return describe(other) == describe(object) })
			require.Equal(t, isWanted, w.live(object) != nil, "%s, after:\n%s", describe(object), output)
		}
		before = wanted
	}
}
