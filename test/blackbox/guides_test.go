package blackbox

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/host/controlplane"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/manual"
	"lull.dev/lull/internal/test/rig"
)

// These tests type each command of the guides. No Knative runs here, so doctor and status find that
// missing. make test-knative takes the same steps on a real one, and follows docs/getting-started.md.

const applyManifests = "lull manifests -f lull.yaml | kubectl apply"

func follow(t *testing.T, guide string) *manual.Reader {
	t.Parallel()
	r := manual.Follow(t, "docs/guides/"+guide+".md", lulltest.Binary(t))
	assets, err := controlplane.Binaries(t.Context(), io.Discard)
	require.NoError(t, err)
	r.Env = append(r.Env, "KUBEBUILDER_ASSETS="+assets, "XDG_CACHE_HOME="+t.TempDir(), quickPace)
	r.Replace("--for 10m", "--for 1s")
	return r
}

// withKnativeKinds gives the reader a cluster that takes Knative's objects, and has a pod to mark.
func withKnativeKinds(t *testing.T, r *manual.Reader) site {
	s := newSite(t, rig.NewCluster(t), "False")
	for _, kind := range append(knative.Kinds(), knative.Revisions.Kind) {
		s.InstallCRD(t, kind)
	}
	r.Env = append(r.Env, s.Env...)
	return s
}

func localRegistry(t *testing.T) (host string) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// publishSample gives the sample operator's manifests, with an image that can be pulled, and that image's archive.
func publishSample(t *testing.T) (manifests, archive string) {
	archive = lulltest.ImageArchive(t, buildSample(t))
	image, err := tarball.ImageFromPath(archive, nil)
	require.NoError(t, err)
	tag, err := name.NewTag(localRegistry(t) + "/sites:v2")
	require.NoError(t, err)
	require.NoError(t, remote.Write(tag, image))
	return edited(t, sampleManifests(t), "ko.local/sites:latest", tag.String()), archive
}

func TestTheGuideToReplay(t *testing.T) {
	rig.Program(t, "curl")
	r := follow(t, "replay")
	up := r.Starts("lull up podstatus", "--listen 127.0.0.1:0 --rollout 10ms")
	broker, kubeconfig := up.Await(`broker +(\S+)/\n`), up.Await(`kubeconfig +(.+)\n`)
	r.Replace("http://127.0.0.1:8080", broker)

	r.Types("curl").Exits(0, "204 No Content", "Lull-Note: no change to report for update Node n1")
	up.Await(`podstatus +answered a direct POST with 204: no change to report for update Node n1\n`)
	r.Types("curl").Exits(0, "204 No Content", "Lull-Note: no change to report for sweep")
	r.Types("curl").Exits(0, "202 Accepted")
	up.Await(`podstatus +answered the Broker with 204: no change to report for sweep\n`)
	r.Types("curl").Exits(0, "202 Accepted")
	up.Await(`podstatus +answered the Broker with 204: no change to report for update Node n1\n`)
	r.Types("lull event node n1").Exits(0)
	r.Types("lull event node n1").Exits(0, "curl ")
	r.Exports("KUBECONFIG", kubeconfig)
	r.Types("lull event node n1").Exits(0)
	r.Types("lull replay event.json").Exits(0)
	for range 3 {
		r.Types("lull replay").Exits(0, "Nothing to replay")
	}
	require.Regexp(t, `podstatus +apply +(awake|asleep)`, r.Run("lull status").Stdout)

	const node, update = `, "data": {"apiVersion": "v1", "kind": "Node", "name": "n1"}`, `"type": "dev.knative.apiserver.ref.update"`
	for _, slip := range []struct{ path, attributes, why string }{
		{"/podstatus", `"type": "dev.knative.apiserver.ref.updated"` + node, `the type "dev.knative.apiserver.ref.updated" is not known: use`},
		{"/podstatus", update + `, "lullfunction": "vpcnode"` + node, `the event is for "vpcnode", and this is podstatus=apply`},
		{"/podstatus", update + `, "kind": "Nod", "name": "n1"`, "nothing here watches Nod n1"},
		{"/", `"type": "ping", "lullfunction": "podstatus"`, `the type "ping" is not known`},
		{"/", update + node, "set its attribute lullfunction to podstatus"},
		{"/", update + `, "lullfunction": "podstatus"` + node, "a Trigger cannot read the data"},
		{"/", update + `, "lullfunction": "podstatus", "kind": "Job", "name": "j"`, `the Trigger of podstatus takes no dev.knative.apiserver.ref.update for the kind "Job"`},
	} {
		event := `{"specversion": "1.0", "id": "4", "source": "me", ` + slip.attributes + "}"
		r.Run("curl -i "+broker+slip.path+" -H 'Content-Type: application/cloudevents+json' -d '"+event+"'").Exits(0, "Lull-Note: ", slip.why)
		rig.Eventually(t, "up says "+slip.why, func() bool { return strings.Contains(up.Output(), slip.why) })
	}
	const structured = " -H 'Content-Type: application/cloudevents+json' -d "
	r.Run("curl "+broker+"/podstatus"+structured+`'{"specversion": "1.0", "id": 2}'`).Exits(0, "must be JSON strings")
	r.Run("curl "+broker+"/podstatus"+structured+`'{"specversion": "1.0", "id": "5", "source": "me", "kind": "Pod", "name": "p", `+update+"}'").
		Exits(0, "gives no namespace for Pod p")
	r.Run("curl -d {} "+broker+"/").Exits(0, "send the Ce- headers")
	r.Run("curl -d {} "+broker+"/podstatsu").Exits(0, `no function is called "podstatsu"`)
	r.Run("lull event pod p --action delete --function podstatus --url "+broker+"/").Exits(2, "the Broker dropped it")
	r.Save("notes.txt", "a note")
	r.Run("lull replay notes.txt").Exits(2, "notes.txt", "JSON Lines", "YAML")
}

func TestTheGuidesToCuttingOverAndTroubleshooting_Long(t *testing.T) {
	r := follow(t, "cut-over")
	s := withKnativeKinds(t, r)
	r.Types("lull plan").Exits(1)
	r.Types("lull forecast").Exits(0, "podstatus")
	r.Types("lull init").Exits(0)
	r.Types(applyManifests).Exits(0)
	r.Types("lull doctor").Exits(1, "the file is applied")
	r.Types("lull history").Exits(0)
	r.Edit("lull.yaml", "mode: plan", "mode: apply")
	r.Types(applyManifests).Exits(0)
	r.Types("lull doctor").Exits(1, "the file is applied")
	require.Regexp(t, `podstatus +apply`, r.Types("lull status").Exits(1).Stdout)
	r.Types("lull pause").Exits(0)
	r.Types("lull resume").Exits(0)
	require.False(t, s.marked())

	next := manual.Follow(t, "docs/guides/troubleshoot.md", lulltest.Binary(t))
	next.Env = r.Env
	next.Types("lull status").Exits(1, "not ready")
	next.Types("lull doctor").Exits(1, "fix: ")
	next.Types("lull history").Exits(0)
	next.Types("lull sweep").Exits(0)
	require.True(t, s.marked())
}

func TestTheGuideToInstalling_Long(t *testing.T) {
	rig.Program(t, "make")
	r := follow(t, "install")
	withKnativeKinds(t, r)
	// With the flags and the caches of the tests, so that nothing is compiled again.
	r.Replace("make ", "make -C "+rig.Root()+" RELEASE_FLAGS=-ldflags=-s IMAGE_PLATFORMS=linux/"+runtime.GOARCH+" ")
	r.Replace("registry.example.com", localRegistry(t))
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	r.Env = append(r.Env, "XDG_CACHE_HOME="+cache)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, "GO") {
			r.Env = append(r.Env, variable)
		}
	}
	r.Env = append(r.Env, "GOBIN="+r.Dir)

	r.Types("make install").Exits(0)
	require.FileExists(t, filepath.Join(r.Dir, "lull"))
	r.Types("make image").Exits(0, "/lull@sha256:")
	r.Types("lull init").Exits(0)
	r.Types(applyManifests).Exits(0, "podstatus created")
	r.Types("lull doctor").Exits(1, "the file is applied")
	r.Types("lull manifests").Exits(0)
	r.Types("kubectl apply -k rendered/0-setup").Exits(0)
	r.Types("kubectl apply -k rendered").Exits(0)
	// test/knfunc has an imitation of kn func to deploy with. It also runs the steps of an upgrade.
	r.Passes("make deploy")
	r.Types("lull manifests -f lull.yaml --func-dir").Exits(0)
	r.Passes("kn func deploy")
	r.Types("kubectl patch").Exits(0)
	r.Types("lull uninstall podstatus").Exits(0)
	r.Types("lull uninstall").Exits(0)
	require.Empty(t, r.Run("kubectl get ksvc,brokers -n lull-system -o name").Stdout)
}

func TestTheGuidesToPreviewingAnOperatorAndPuttingItToSleep_Long(t *testing.T) {
	r := follow(t, "sleep")
	s := withKnativeKinds(t, r)
	manifests, archive := publishSample(t)
	s.apply("%s", manifests)
	site := edited(t, blog, "nginx", `"nginx:1.29"`)
	r.Save("install.yaml", manifests)
	r.Save("blog.yaml", site)

	r.Types("lull init").Exits(0)
	r.Types("lull forecast").Exits(0, "sites")
	r.Edit("lull.yaml", "# mode: apply", "mode: apply")
	up := r.Starts("lull up", "--listen 127.0.0.1:0 --rollout 10ms --idle 300ms")
	r.Exports("KUBECONFIG", up.Await(`kubeconfig +(.+)\n`))
	r.Types("kubectl apply").Exits(0)
	awaitAsleep(up, `created Service default/blog.*stopped the operator`)
	r.Types("lull history").Exits(0, "created Service default/blog")

	preview := manual.Follow(t, "docs/guides/preview.md", lulltest.Binary(t))
	preview.Env = r.Env
	preview.Save("operator-v2.yaml", manifests)
	preview.Save("blog.yaml", edited(t, site, "1.29", "1.30"))
	preview.Run("mkdir bin && cp " + buildSample(t) + " bin/manager && cp " + archive + " operator-v2.tar").Exits(0)
	preview.Types("lull plan --from").Exits(1, "Deployment sites-system/sites-controller-manager")
	preview.Types("lull plan --from").Exits(1, "Deployment sites-system/sites-controller-manager")
	preview.Types("lull plan --apply").Exits(1)
	preview.Types("lull plan --from").Exits(0)
	require.Zero(t, up.End())

	r.Env = append(r.Env, s.Env...)
	r.Types(applyManifests).Exits(0, "/sites created")
	r.Types("lull doctor").Exits(1, "the file is applied")
	r.Types("kubectl scale").Exits(0)
	r.Types("lull status").Exits(1, "sites")
	r.Types("kubectl scale").Exits(0)
	r.Types("lull uninstall").Exits(0)
}
