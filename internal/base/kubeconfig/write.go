package kubeconfig

import (
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// execExtension is the part of a cluster that client-go hands to an exec plugin.
const execExtension = "client.authentication.k8s.io/exec"

// Write saves config as a kubeconfig that only its owner can read. It starts from
// the rest.Config, and not from a file, since that may have no file or another
// user. Files are named and not copied, so a token or a key that is renewed is seen.
func Write(path string, config *rest.Config) error {
	const name = "lull"
	cluster := &api.Cluster{
		Server: config.Host, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure,
		CertificateAuthority: config.CAFile, CertificateAuthorityData: config.CAData, DisableCompression: config.DisableCompression,
	}
	if config.Proxy != nil {
		// A kubeconfig's proxy is the same for every request.
		proxy, err := config.Proxy(&http.Request{URL: &url.URL{}})
		if err != nil {
			return err
		}
		if proxy != nil {
			cluster.ProxyURL = proxy.String()
		}
	}
	user := &api.AuthInfo{
		Token: config.BearerToken, TokenFile: config.BearerTokenFile, Username: config.Username, Password: config.Password,
		ClientCertificate: config.CertFile, ClientCertificateData: config.CertData, ClientKey: config.KeyFile, ClientKeyData: config.KeyData,
		Exec: config.ExecProvider.DeepCopy(), AuthProvider: config.AuthProvider,
		Impersonate: config.Impersonate.UserName, ImpersonateUID: config.Impersonate.UID,
		ImpersonateGroups: config.Impersonate.Groups, ImpersonateUserExtra: config.Impersonate.Extra,
	}
	if user.Exec != nil && user.Exec.Config != nil {
		cluster.Extensions = map[string]runtime.Object{execExtension: user.Exec.Config}
	}
	// A child has no terminal, and client-go would not even try such a plugin, which has most likely kept the login.
	if user.Exec != nil && user.Exec.InteractiveMode == api.AlwaysExecInteractiveMode {
		user.Exec.InteractiveMode = api.IfAvailableExecInteractiveMode
	}
	return clientcmd.WriteToFile(api.Config{
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		AuthInfos:      map[string]*api.AuthInfo{name: user},
		Clusters:       map[string]*api.Cluster{name: cluster},
	}, path)
}

// renewals keeps an auth provider's tokens current for [Write]. client-go saves new
// ones only in the user's file, and an issuer may accept a refresh token only once.
type renewals struct {
	provider *api.AuthProviderConfig
	file     rest.AuthProviderConfigPersister
}

func (r renewals) Persist(tokens map[string]string) error {
	r.provider.Config = tokens
	return r.file.Persist(tokens)
}

// OfToken is the kubeconfig of a pod's process, which knows its server by an authority and itself by a token.
func OfToken(server string, authority []byte, token, namespace string) []byte {
	const name = "lull"
	text, _ := clientcmd.Write(api.Config{ // Plain fields always encode.
		CurrentContext: name,
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		Clusters:       map[string]*api.Cluster{name: {Server: server, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: token}},
	})
	return text
}
