// Package kubeconfig finds, checks and writes the credentials of a cluster.
package kubeconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // The one auth provider that kubectl has. Its init adds a name to a map.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options are kubectl's flags of the same names. Each is optional.
type Options struct {
	// Path is --kubeconfig.
	Path    string
	Context string
	// As and AsGroups are the user and the groups to impersonate.
	As       string
	AsGroups []string
}

// Load finds the credentials as the function [Load] does, and impersonates.
func (o Options) Load() (*rest.Config, error) {
	config, err := Load(o.Path, o.Context)
	if err != nil {
		return nil, err
	}
	if o.As != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: o.As}
	}
	if len(o.AsGroups) > 0 {
		if config.Impersonate.UserName == "" {
			return nil, errors.New("--as-group needs --as: the API server impersonates no group without a user")
		}
		config.Impersonate.Groups = o.AsGroups
	}
	return config, nil
}

// Load reads the file at path, or else KUBECONFIG, or else the pod's own
// account, or else the usual file. contextName is optional.
func Load(path, contextName string) (*rest.Config, error) {
	named := cmp.Or(path, os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
	if named == "" && contextName == "" {
		if config, err := rest.InClusterConfig(); !errors.Is(err, rest.ErrNotInCluster) {
			return config, err
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	if files := filepath.SplitList(named); len(files) == 1 {
		rules.ExplicitPath = files[0]
	}
	// Not the deferred loader, which would fall back from a wrong file to the
	// pod's own cluster.
	loaded, err := rules.Load()
	var config *rest.Config
	if err == nil {
		config, err = clientcmd.NewNonInteractiveClientConfig(*loaded, contextName, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("%s names no cluster: pass --kubeconfig or set KUBECONFIG", cmp.Or(named, clientcmd.RecommendedHomeFile))
	case err != nil:
		return nil, fmt.Errorf("kubeconfig: %w: check --kubeconfig, --context and KUBECONFIG", err)
	}
	if config.AuthProvider != nil {
		config.AuthConfigPersister = renewals{config.AuthProvider, config.AuthConfigPersister}
	}
	return config, nil
}

// StatusError is an answer other than 200 to a [Probe].
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("%d %s", int(e), http.StatusText(int(e))) }

// Probe gets a path of the API server, and fails unless the answer is 200.
func Probe(ctx context.Context, config *rest.Config, path string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath(path).String(), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return StatusError(response.StatusCode)
	}
	return nil
}

// Reach fails early, and in one line, for a server that is down or that does
// not accept the credentials.
func Reach(ctx context.Context, config *rest.Config) error {
	err := Probe(ctx, config, "/api")
	status, answered := errors.AsType[StatusError](err)
	switch {
	case status == http.StatusUnauthorized:
		return fmt.Errorf("the API server at %s refused the credentials: log in again, or choose another --context", config.Host)
	case status == http.StatusForbidden && config.Impersonate.UserName != "":
		// Every known user may read /api, so what is refused is the impersonation.
		return fmt.Errorf("the API server at %s does not let you impersonate %q: check --as and --as-group",
			config.Host, config.Impersonate.UserName)
	case err != nil && !answered:
		cause := cmp.Or(errors.Unwrap(err), err)
		return fmt.Errorf("cannot reach the API server at %s: %w: check --kubeconfig and --context", config.Host, cause)
	}
	return nil
}
