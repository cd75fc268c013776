package blackbox

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

// call is a shell function that reaches the API server as a pod does.
const call = `account=/var/run/secrets/kubernetes.io/serviceaccount
call() { path=$1; shift; curl -sS --cacert $account/ca.crt -H "Authorization: Bearer $(cat $account/token)" \
  "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT$path" "$@"; }
label() { call /api/v1/namespaces/default/pods/web -o /dev/null -XPATCH -H Content-Type:application/merge-patch+json -d '{"metadata":{"labels":{"a":"'$1'"}}}'; }
`

// planScript previews an operator that is a shell script.
func (s site) planScript(script string, flags ...string) lulltest.Result {
	s.T.Helper()
	return s.Run(slices.Concat([]string{"plan"}, flags, []string{"--", "sh", "-c", call + script})...)
}

func TestAPlanOfAnyOperator(t *testing.T) {
	t.Parallel()
	if err := sandbox.Check(false); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	rig.Program(t, "curl")
	s := newSite(t, rig.NewCluster(t, "--watch-cache=false"), "True")
	manager := buildSample(t)
	crd, err := os.ReadFile(filepath.Join(rig.Root(), "internal/test/operator/config/crd/bases/web.example.com_sites.yaml"))
	require.NoError(t, err)
	s.apply("%s", crd)
	const site = "{apiVersion: web.example.com/v1, kind: Site, metadata: {namespace: default, name: blog}, spec: {image: nginx, recheckEvery: 1h}}"

	t.Run("what was applied is told from what the operator did, and neither is made", func(t *testing.T) {
		s := s.in(t)
		var plan report.Report
		result := s.Run("plan", "-o", "json", "--apply", writeFile(t, site), "--", manager, "--leader-elect").Exits(1)
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &plan))
		require.Len(t, plan.Applied, 1)
		var changes []string
		for _, change := range plan.Changes {
			changes = append(changes, string(change.Verb)+" "+change.Object.Kind)
		}
		require.Equal(t, []string{"patch Site", "create Secret", "create Deployment", "create Service"}, changes)
		require.Contains(t, plan.Notes[0].Text, "Event on Site default/blog: Published")
		require.Contains(t, plan.Unseen[0].Text, "have acted on Deployment default/blog")
		require.Equal(t, "site:default/blog", plan.Timers[0].Key)
		require.Nil(t, s.get(sites, "default", "blog"))
	})
	t.Run("a kind that the user may not list", func(t *testing.T) {
		s.in(t).Run("plan", "--as", "nobody", "--", manager).Exits(2, "could not see", `User "nobody" cannot`)
	})
	t.Run("it has no credential of the user's, and what it tries to reach is named", func(t *testing.T) {
		s := s.in(t).with("CLOUD_TOKEN=theirs")
		s.planScript(`label 1; test -z "$CLOUD_TOKEN" && ! test -e `+s.Kubeconfig+` || exit 3
			call /api/v1/namespaces/default/pods/web/exec -XPOST; curl -sk `+s.Config.Host+`; curl -s db.example; exit 0`).
			Exits(2, "would patch Pod default/web", "pods/exec default/web", "db.example", "--allow-network")
		require.Empty(t, s.get(kube.Pods.Kind, "default", "web").Labels["a"])
	})
	t.Run("a Secret is masked in changes and in the log, and one that dies says why", func(t *testing.T) {
		s := s.in(t)
		s.apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: db}, stringData: {password: hunter2hunter2}}`)
		result := s.planScript(`call /api/v1/namespaces/default/secrets/db; label hunter2hunter2; echo; echo cannot log in with hunter2hunter2; exit 3`, "-v").
			Exits(2, "exit status 3", "cannot log in with ***")
		require.NotRegexp(t, "hunter2|aHVudGVyMmh1", result.Stdout+result.Stderr)
	})
	t.Run("one that never comes to rest", func(t *testing.T) {
		s.in(t).planScript(`i=0; while i=$((i+1)); do label $i; done`, "--timeout", "3s").Exits(2, "rest", "Pod default/web")
	})
	t.Run("the copy goes even if lull is killed", func(t *testing.T) {
		temporary := t.TempDir()
		planning := s.in(t).with("TMPDIR="+temporary).Start("plan", "--", "sleep", "1000")
		holds := func() bool {
			found, _ := filepath.Glob(temporary + "/*/data")
			return len(found) > 0
		}
		rig.Eventually(t, "the copy has begun", holds)
		require.NoError(t, planning.Kill())
		rig.Eventually(t, "its data has gone", func() bool { return !holds() })
	})
	t.Run("a function plans against what was applied", func(t *testing.T) {
		s := s.in(t)
		s.Run("plan", "podstatus").Exits(0)
		pod := `{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {liqo.io/remote-unavailable: "true"}}}`
		s.Run("plan", "podstatus", "--apply", writeFile(t, pod)).Exits(1, "you would patch Pod default/web", "podstatus would patch Pod default/web")
		require.False(t, s.marked())
	})
	t.Run("mistakes are told before a copy is started", func(t *testing.T) {
		s := s.in(t)
		for args, cause := range map[string]string{
			"-- bin/absent":                "bin/absent",
			"--":                           "name the program",
			"podstatus -- sh":              "not both",
			"--image a -- sh":              "--image goes with --from",
			"--env A -- sh":                "NAME=VALUE",
			"--from " + writeFile(t, site): "no Deployment",
			"--from " + writeFile(t, "kind: Deployment\nmetadata:\n  name: {{ .Release.Name }}\n{{- end }}\n"): "helm template",
			"--apply " + writeFile(t, "kind: Secret\nstringData: {password: *hunter2}") + " -- sh":             "document 1",
		} {
			result := s.Run(append([]string{"plan"}, strings.Fields(args)...)...).Exits(2, cause)
			require.NotRegexp(t, "Starting|hunter2", result.Stderr)
		}
	})
}
