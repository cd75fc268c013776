package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// project is the files of a Kubebuilder project, by name.
type project map[string]string

func sampleProject() project {
	const anyChange = `"on": ["add", "update", "delete"], "fields": ["metadata.resourceVersion"], "metadata": true`
	return project{
		"lull.yaml": `source: quiet
image: example.com/lull:1
functions:
  sites:
    image: example.com/sites:1
    cronJob: {}
    env: {LULL_SKIP: webhooks}
    operator:
      declaration: declaration.json
      role: role.yaml
      crds: crds
      binary: bin/manager
      args: [--name=$(HOME)]
      watches:
        Pod: {ownedBy: Job, selector: app=web, fields: [status.phase]}
`,
		"declaration.json": `{"version": 1, "watches": [
  {"group": "example.com", "version": "v1", "kind": "Site", "resource": "guessed", "namespaced": true, ` + anyChange + `},
  {"version": "v1", "kind": "Pod", "resource": "pods", "namespaced": true, "selector": "a=b", ` + anyChange + `}]}`,
		"role.yaml": `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager-role, creationTimestamp: null}
rules:
- {apiGroups: [example.com], resources: [sites], verbs: ["*"]}
- {apiGroups: [""], resources: [pods, pods/exec], verbs: [get, list, watch, delete]}
---
# In the operator's own namespace.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: manager-role, namespace: system}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [tls], verbs: [get, update]}
`,
		"crds/kustomization.yaml": "resources: [sites.yaml]\n",
		"crds/sites.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Site, plural: sites}}
`,
	}
}

func (p project) with(t *testing.T, name, old, replacement string) project {
	require.Contains(t, p[name], old)
	p = maps.Clone(p)
	p[name] = strings.Replace(p[name], old, replacement, 1)
	return p
}

// resolve runs in another folder than the project's.
func (p project) resolve(t *testing.T) (*config.Install, error) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "crds"), 0o700))
	for name, text := range p {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	file, err := config.Read(filepath.Join(dir, config.FileName))
	if err != nil {
		return nil, err
	}
	return file.Resolve(functions.All(), nil, nil)
}

func (p project) render(t *testing.T) string {
	install, err := p.resolve(t)
	require.NoError(t, err)
	folders, err := manifests.Render(install)
	require.NoError(t, err)
	text, err := manifests.YAML(manifests.Objects(folders...))
	require.NoError(t, err)
	return string(text)
}

func TestAnOperatorIsReadFromItsOwnFiles(t *testing.T) {
	install, err := sampleProject().resolve(t)
	require.NoError(t, err)
	require.Empty(t, install.Warnings())
	fn := install.Selected[0]
	require.True(t, filepath.IsAbs(fn.Binary))
	require.Equal(t, 1, fn.MaxScale)
	require.Len(t, fn.Spec.CRDs, 1)

	sites, pods := fn.Spec.Watches[0], fn.Spec.Watches[1]
	require.Equal(t, kube.Kind{Group: "example.com", Version: "v1", Name: "Site", Plural: "sites", Custom: true}, sites.Kind)
	require.Equal(t, []string{function.AnyChange}, sites.Fields)
	require.Equal(t, "a=b,app=web", pods.Selector)
	require.Equal(t, []string{"status.phase", "metadata.deletionTimestamp"}, pods.Fields)
	require.Equal(t, kube.Kind{Group: "batch", Name: "Job", Plural: "jobs"}, pods.OwnedBy)

	text := sampleProject().render(t)
	for want, count := range map[string]int{
		"image: example.com/sites:1": 2, "- --name=$$(HOME)": 2, "name: LULL_RUN": 2, "value: sweep": 1, "value: serve": 1,
		"image: example.com/lull:1": 2, "CustomResourceDefinition": 0,
	} {
		require.Equal(t, count, strings.Count(text, want), want)
	}
}

func TestInPlanModeAnOperatorMayOnlyRead(t *testing.T) {
	install, err := sampleProject().resolve(t)
	require.NoError(t, err)
	granted := func(mode kube.Mode) map[string]string {
		verbs := map[string]string{}
		for _, p := range manifests.Permissions("sites", install.Namespace, install.Selected[0].Spec, mode) {
			verbs[filepath.Join(p.Namespace, p.Kind.Plural, p.Subresource, strings.Join(p.Names, ","))] = strings.Join(p.Verbs, " ")
		}
		return verbs
	}
	require.Equal(t, map[string]string{
		"sites": "get list", "pods": "get list", "lull-system/secrets/tls": "get", "lull-system/configmaps/lull-sites-declaration": "get",
		"lull-system/leases/lull-sites,lull-sites.annex,lull-sites.receipts": "get patch create",
	}, granted(kube.Plan))
	require.Subset(t, granted(kube.Apply), map[string]string{
		"sites": "* get list", "pods/exec": "get list watch delete", "lull-system/secrets/tls": "get update",
	})
}

func TestAnOperatorMayWarnWhereverItMayWrite(t *testing.T) {
	warnsIn := func(p project) (namespaces []string) {
		install, err := p.resolve(t)
		require.NoError(t, err)
		for _, granted := range manifests.Permissions("sites", install.Namespace, install.Selected[0].Spec, kube.Apply) {
			if granted.Kind == kube.Events.Kind {
				namespaces = append(namespaces, granted.Namespace)
			}
		}
		return namespaces
	}
	require.Equal(t, []string{""}, warnsIn(sampleProject()))
	onlyItsRoleWrites := sampleProject().with(t, "role.yaml", `["*"]`, "[list]").
		with(t, "role.yaml", "watch, delete]}", `watch]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}`)
	require.Equal(t, []string{"lull-system"}, warnsIn(onlyItsRoleWrites))
}

func TestAnOperatorsFilesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	saved := sampleProject().with(t, "lull.yaml", "Pod: {ownedBy: Job", "PODS: {OwnedBy: jobs.batch").with(t, "role.yaml", "rules:", "Rules:")
	for name, text := range saved {
		saved[name] = "\ufeff\r\n" + strings.ReplaceAll(text, "\n", "\r\n\r\n")
	}
	require.Equal(t, sampleProject().render(t), saved.render(t))
}

func TestAnOperatorsObjectsMayBeInLists(t *testing.T) {
	listed := sampleProject()
	listed["role.yaml"] = `apiVersion: v1
kind: List
items:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleList
  items:
  - rules:
    - {apiGroups: [example.com], resources: [sites], verbs: ["*"]}
    - {apiGroups: [""], resources: [pods, pods/exec], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleList
items:
- rules: [{apiGroups: [""], resources: [secrets], resourceNames: [tls], verbs: [get, update]}]
`
	listed["crds/sites.yaml"] = "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(listed["crds/sites.yaml"], "\n", "\n  ")
	require.Equal(t, sampleProject().render(t), listed.render(t))
}

func TestAnOperatorsBadFilesAreNamed(t *testing.T) {
	for _, slip := range []struct{ file, old, replacement, want string }{
		{"lull.yaml", "  sites:", "  source:", "lull keeps that name"},
		{"lull.yaml", "  sites:", "  podstatus:", "give the operator another name"},
		{"lull.yaml", "declaration: declaration.json", "", "operator.declaration: name the file"},
		{"lull.yaml", "declaration.json", "absent.json", "no such file or directory: write it with init --describe"},
		{"lull.yaml", "role: role.yaml", "", "operator.role: name a file"},
		{"lull.yaml", "crds: crds", "crds: role.yaml", "holds no CustomResourceDefinition"},
		{"lull.yaml", "Pod: {", "Node: {", `does not watch "Node": choose from Pod, Site`},
		{"lull.yaml", "Pod: {", "pods: {}\n        Pod: {", "Pod and pods are one kind"},
		{"lull.yaml", "ownedBy: Job", "ownedBy: Widget", "watches.Pod: ownedBy: write \"Widget\" as a kind with its group"},
		{"lull.yaml", "ownedBy: Job", "ownedBy: widgets.example.com", "as a kind with its group"},
		{"lull.yaml", "app=web", "a in b", "watches.Pod: label selector"},
		{"lull.yaml", "status.phase", ".status.phase", "not a field path"},
		{"declaration.json", `"version": 1`, `"version": 2`, "later release"},
		{"declaration.json", `{"version"`, `INFO starting {"version"`, "declaration.json: read its JSON"},
		{"declaration.json", `"watches"`, `"other"`, "no watches"},
		{"role.yaml", "kind: Role", "kind: RoleBinding", `document 2: its kind is "RoleBinding"`},
		{"role.yaml", "resourceNames", "resourceName", `unknown field "resourceName"`},
		{"role.yaml", "apiGroups: [example.com], ", "", "document 1: rules[0] needs apiGroups"},
		{"role.yaml", "rules:", "aggregationRule: {}\nrules:", "aggregates"},
		{"role.yaml", "rules:", "rules: [", "role.yaml, document 1"},
		{"crds/sites.yaml", "plural: sites", "", "not a whole CustomResourceDefinition"},
	} {
		_, err := sampleProject().with(t, slip.file, slip.old, slip.replacement).resolve(t)
		require.ErrorContains(t, err, slip.want)
	}
}

func TestAnOperatorsDoubtfulChoicesAreWarnedOf(t *testing.T) {
	for _, slip := range []struct{ file, old, replacement, want string }{
		{"lull.yaml", "image: example.com/sites:1", "", "placeholder ko.local/sites:latest: set functions.sites.image"},
		{"lull.yaml", "source: quiet", "source: stock", "RequeueAfter waits for the next sweep"},
		{"role.yaml", "pods, pods/exec", "nodes", "it watches pods, which its role may not list"},
		{"role.yaml", "pods, pods/exec", `"*"`, "allows exec and proxy even in plan mode"},
		{"role.yaml", "rules:", "rules:\n- {nonResourceURLs: [/metrics], verbs: [get]}", "if it needs /metrics"},
	} {
		install, err := sampleProject().with(t, slip.file, slip.old, slip.replacement).resolve(t)
		require.NoError(t, err)
		require.Contains(t, strings.Join(install.Warnings(), "\n"), slip.want)
	}
}

func TestTheStarterOfAnOperatorNamesKubebuildersFiles(t *testing.T) {
	dir := t.TempDir()
	starter := config.Starter{Known: functions.All(), Operator: true}
	_, err := starter.Write(dir)
	require.ErrorContains(t, err, "one name")

	require.NoError(t, os.MkdirAll(filepath.Join(dir, "config/crd/bases"), 0o700))
	starter.Names = []string{"sites"}
	_, err = starter.Write(dir)
	require.NoError(t, err)
	file, err := config.Read(filepath.Join(dir, config.FileName))
	require.NoError(t, err)
	require.Equal(t, &config.Operator{
		Declaration: filepath.Join(dir, "declaration.json"), Binary: filepath.Join(dir, "bin/manager"),
		Role: []string{filepath.Join(dir, "config/rbac/role.yaml")}, CRDs: []string{filepath.Join(dir, "config/crd/bases")},
	}, file.Functions["sites"].Operator)
}
