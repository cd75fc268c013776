package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/stored/declaration"
)

// project is the files of a Kubebuilder project, by name. Its lull.yaml is as release 603d3f5 took it.
type project map[string]string

func sampleProject() project {
	return project{
		"lull.yaml": `source: quiet
image: example.com/lull:1
functions:
  sites:
    image: example.com/sites:1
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

	require.Equal(t, &declaration.Operator{Namespace: "lull-system", Account: "lull-sites", Narrowings: []declaration.Narrowing{
		{Resource: "pods", Selector: "app=web", Fields: []string{"status.phase"}, OwnedBy: metav1.GroupKind{Group: "batch", Kind: "Job"}},
	}}, fn.Hosted)

	text := sampleProject().render(t)
	require.Regexp(t, `- --name=\$\$\(HOME\)\s+command:\s+- /lull/lull\s+- serve\s+- --\s+- /manager\s`, text)
	for want, count := range map[string]int{
		"image: example.com/sites:1": 1, "image: example.com/lull:1": 3, "serviceAccountName: lull-sites": 1,
		"memory: 128Mi": 2, "LULL_RUN": 0, "CustomResourceDefinition": 0,
	} {
		require.Equal(t, count, strings.Count(text, want), want)
	}
}

func TestAnOperatorHasItsRoleOnlyInApplyMode(t *testing.T) {
	granted := func(mode string) map[string]string {
		install, err := sampleProject().with(t, "lull.yaml", "source: quiet", "mode: "+mode).resolve(t)
		require.NoError(t, err)
		verbs := map[string]string{}
		for _, p := range manifests.Accounts(install)[1].Permissions {
			verbs[filepath.Join(p.Namespace, p.Kind.Plural, p.Subresource, strings.Join(p.Names, ","))] = strings.Join(p.Verbs, " ")
		}
		return verbs
	}
	own := map[string]string{
		"lull-system/configmaps/lull-deadletters":                            "get patch",
		"lull-system/configmaps/lull-sites-declaration":                      "get",
		"lull-system/leases/lull-sites,lull-sites.annex,lull-sites.receipts": "get patch create",
	}
	require.Equal(t, own, granted("plan"))
	maps.Copy(own, map[string]string{
		"sites": "*", "pods": "get list watch delete", "pods/exec": "get list watch delete", "lull-system/secrets/tls": "get update",
	})
	require.Equal(t, own, granted("apply"))
}

func TestAWatchIsNamedAsKubectlWouldNameIt(t *testing.T) {
	for _, row := range []struct{ rule, key, want string }{
		{"{apiGroups: [a.example], resources: [gateways], verbs: [watch]}", "Gateway", "gateways.a.example"},
		{"{apiGroups: [a.example], resources: [policies], verbs: [watch]}", "Policy.a.example", "policies.a.example"},
		{"{apiGroups: [a.example], resources: [geese], verbs: [watch]}", "geese", "geese.a.example"},
		{"{apiGroups: [a.example], resources: ['*'], verbs: [watch]}", "Class.a.example", "classes.a.example"},
		{"{apiGroups: ['*'], resources: ['*'], verbs: ['*']}", "Ingress", "ingresses.networking.k8s.io"},
		{"{apiGroups: ['*'], resources: ['*'], verbs: ['*']}", "site", "sites.example.com"},
	} {
		install, err := sampleProject().with(t, "role.yaml", "rules:", "rules:\n- "+row.rule).
			with(t, "lull.yaml", "Pod: {ownedBy: Job, selector: app=web, fields: [status.phase]}", row.key+": {ownedBy: Site}").resolve(t)
		require.NoError(t, err, row.key)
		narrowing := install.Selected[0].Hosted.Narrowings[0]
		require.Equal(t, row.want, narrowing.Resource+"."+narrowing.Group)
		require.Equal(t, metav1.GroupKind{Group: "example.com", Kind: "Site"}, narrowing.OwnedBy)
	}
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
		{"lull.yaml", "source: quiet", "source: stock", "functions.sites.operator needs source: quiet"},
		{"lull.yaml", "    operator:", "    cronJob: {}\n    operator:", "functions.sites.cronJob cannot run an operator"},
		{"lull.yaml", "binary: bin/manager", "maxSleep: -1s", "operator.maxSleep must be"},
		{"lull.yaml", "binary: bin/manager", "deployment: sites", "unless operator.manifests is set"},
		{"lull.yaml", "binary: bin/manager", "manifests: role.yaml", "operator.manifests: the manifests have no Deployment"},
		{"lull.yaml", "role: role.yaml", "role: crds", "holds no Role"},
		{"lull.yaml", "status.phase", "status.fase", "fase"},
		{"lull.yaml", "role: role.yaml", "", "operator.role: name a file"},
		{"lull.yaml", "crds: crds", "crds: role.yaml", "holds no CustomResourceDefinition"},
		{"lull.yaml", "Pod: {", "Node: {", "choose from Pod, Site"},
		{"lull.yaml", "Pod: {", "pods: {}\n        Pod: {", "Pod and pods are one kind"},
		{"lull.yaml", "ownedBy: Job", "ownedBy: Widget", "watches.Pod: ownedBy: write \"Widget\" as a kind with its group"},
		{"lull.yaml", "ownedBy: Job", "ownedBy: widgets.example.com", "as a kind with its group"},
		{"lull.yaml", "app=web", "a in b", "watches.Pod: label selector"},
		{"lull.yaml", "status.phase", ".status.phase", "not a field path"},
		{"role.yaml", "resourceNames", "resourceName", `unknown field "resourceName"`},
		{"role.yaml", "apiGroups: [example.com], ", "", "document 1: rules[0] needs apiGroups"},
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
		{"role.yaml", "rules:", "aggregationRule: {}\nrules:", "aggregates others"},
		{"role.yaml", "pods, pods/exec", `"*"`, "the shared source may read as much"},
		{"role.yaml", "rules:", "rules:\n- {nonResourceURLs: [/metrics], verbs: [get]}", `if it needs ["/metrics"]`},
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
		Binary: filepath.Join(dir, "bin/manager"),
		Role:   []string{filepath.Join(dir, "config/rbac/role.yaml")}, CRDs: []string{filepath.Join(dir, "config/crd/bases")},
	}, file.Functions["sites"].Operator)
}
