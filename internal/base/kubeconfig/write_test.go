package kubeconfig_test

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	v1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"lull.dev/lull/internal/base/kubeconfig"
)

const clusters = `
clusters:
- name: files
  cluster:
    server: https://127.0.0.1:1/prefix
    tls-server-name: api.example.com
    certificate-authority: file
    proxy-url: socks5://127.0.0.1:2
    disable-compression: true
    extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: shop}}]
- {name: data, cluster: {server: "https://127.0.0.1:1", certificate-authority-data: YQ==}}
- {name: insecure, cluster: {server: "https://127.0.0.1:1", insecure-skip-tls-verify: true}}
contexts:
- {name: plugin, context: {cluster: files, user: plugin}}
- {name: files, context: {cluster: files, user: files}}
- {name: data, context: {cluster: data, user: data}}
- {name: basic, context: {cluster: insecure, user: basic}}
- {name: provider, context: {cluster: data, user: provider}}`

const users = `
users:
- name: plugin
  user:
    exec: {apiVersion: client.authentication.k8s.io/v1, command: ./bin/login, args: [a], env: [{name: A, value: b}],
      provideClusterInfo: true, interactiveMode: Never}
- {name: files, user: {tokenFile: file, client-certificate: file, client-key: file}}
- {name: data, user: {token: t, client-certificate-data: Yg==, client-key-data: Yw==}}
- {name: basic, user: {username: u, password: p, as: other, as-uid: "7", as-groups: [g], as-user-extra: {scope: [view]}}}
- {name: provider, user: {auth-provider: {name: oidc, config: {id-token: old}}}}`

// inTwoFolders sets KUBECONFIG to files that name their neighbours by relative paths.
func inTwoFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for folder, text := range map[string]string{"a": clusters, "b": users} {
		require.NoError(t, os.Mkdir(folder, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "config"), []byte(text), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "file"), []byte(folder), 0o600))
	}
	t.Setenv("KUBECONFIG", "a/config:b/config")
}

func copyOf(t *testing.T, config *rest.Config) *rest.Config {
	path := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, kubeconfig.Write(path, config))
	copied, err := kubeconfig.Load(path, "")
	require.NoError(t, err)
	return copied
}

func TestACopyGivesTheSameCredentials(t *testing.T) {
	inTwoFolders(t)
	for _, name := range []string{"plugin", "files", "data", "basic", "provider"} {
		original, err := kubeconfig.Load("", name)
		require.NoError(t, err)
		configs := []*rest.Config{original, copyOf(t, original)}
		var proxies [2]string
		for i, config := range configs {
			if config.Proxy != nil {
				proxy, err := config.Proxy(&http.Request{})
				require.NoError(t, err)
				proxies[i] = proxy.String()
			}
			config.Proxy, config.AuthConfigPersister = nil, nil
		}
		assert.Equal(t, proxies[0], proxies[1], name)
		assert.True(t, reflect.DeepEqual(configs[0], configs[1]), "%s: %v became %v", name, configs[0], configs[1])
	}
}

// A newer client-go may read a key that Write has yet to copy.
func TestEveryKeyOfAKubeconfigIsTried(t *testing.T) {
	for _, part := range []reflect.Type{reflect.TypeFor[v1.Cluster](), reflect.TypeFor[v1.AuthInfo]()} {
		for field := range part.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			assert.Contains(t, clusters+users, key+":")
		}
	}
}

// An issuer may accept each refresh token only once.
func TestACopyHasTheTokensThatAProviderHasRenewed(t *testing.T) {
	inTwoFolders(t)
	config, err := kubeconfig.Load("", "provider")
	require.NoError(t, err)
	require.NoError(t, rest.CopyConfig(config).AuthConfigPersister.Persist(map[string]string{"id-token": "new"}))
	reloaded, err := kubeconfig.Load("", "provider")
	require.NoError(t, err)
	for _, config := range []*rest.Config{reloaded, copyOf(t, config)} {
		require.Equal(t, "new", config.AuthProvider.Config["id-token"])
	}
}
