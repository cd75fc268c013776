package kubeconfig_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/kubeconfig"
)

// headersSent loads a kubeconfig for a user, and gives what a server then receives.
func headersSent(t *testing.T, user string, options kubeconfig.Options) http.Header {
	received := make(chan http.Header, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { received <- r.Header }))
	t.Cleanup(server.Close)
	options.Path = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(options.Path, fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: %s}]`, server.URL, user), 0o600))
	config, err := options.Load()
	require.NoError(t, err)
	require.NoError(t, kubeconfig.Reach(t.Context(), config))
	return <-received
}

func TestTheOIDCProviderWorks(t *testing.T) {
	token := "header." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)) + ".signature"
	user := fmt.Sprintf(`{auth-provider: {name: oidc, config: {client-id: lull, idp-issuer-url: "https://127.0.0.1:1", id-token: %s}}}`, token)
	require.Equal(t, "Bearer "+token, headersSent(t, user, kubeconfig.Options{}).Get("Authorization"))
}

func TestImpersonation(t *testing.T) {
	sent := headersSent(t, "{token: t, as: other, as-groups: [theirs]}", kubeconfig.Options{As: "reader", AsGroups: []string{"a", "b"}})
	require.Equal(t, "reader", sent.Get("Impersonate-User"))
	require.Equal(t, []string{"a", "b"}, sent.Values("Impersonate-Group"))
}
