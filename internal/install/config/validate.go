package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/kube"
)

func require(holds bool, key, wanted string) error {
	if holds {
		return nil
	}
	return fmt.Errorf("%s must be %s", key, wanted)
}

func isLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
func isName(name string) bool  { return len(validation.IsDNS1123Subdomain(name)) == 0 }
func isMode(mode string) bool  { return mode == string(kube.Apply) || mode == string(kube.Plan) }

func all(items []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !holds(item) })
}

func isAccount(account string) bool {
	namespace, name, _ := strings.Cut(account, "/")
	return isLabel(namespace) && isName(name)
}

func (f File) validate() error {
	return cmp.Or(
		require(f.Version == 1, "version", "1, the only one that this release reads"),
		require(isLabel(f.Namespace), "namespace", "a namespace's name: lower-case letters, digits and dashes"),
		require(f.Image != "" && !strings.ContainsFunc(f.Image, unicode.IsSpace), "image", "an image reference such as example.com/lull:v1"),
		require(all(f.ImagePullSecrets, isName), "imagePullSecrets", "names of Secrets"),
		require(f.Source == StockSource || f.Source == QuietSource, "source", "stock or quiet"),
		require(f.Broker == "" || isName(f.Broker), "broker", "the name of a Broker in lull's namespace"),
		require(isMode(f.Mode), "mode", "apply or plan"),
		require(f.Delivery.Retry >= 0 && f.Delivery.Retry <= 20, "delivery.retry", "from 0 to 20"),
		require(f.Delivery.BackoffDelay >= time.Millisecond && f.Delivery.BackoffDelay <= time.Minute, "delivery.backoffDelay", "from 1ms to 1m"),
		require(len(f.IngressNamespaces) > 0 && all(f.IngressNamespaces, isLabel), "ingressNamespaces", "one or more names of namespaces"),
		require(all(f.Authentication.Accounts, isAccount), "authentication.accounts", "ServiceAccounts as namespace/name"),
		validateEnv(f.Env),
	)
}

func (o Options) validate() error {
	minutes, hours := o.SweepEvery/time.Minute, o.SweepEvery/time.Hour
	fitsCron := o.SweepEvery%time.Minute == 0 && minutes > 0 && (60%minutes == 0 || o.SweepEvery%time.Hour == 0 && 24%hours == 0)
	return cmp.Or(
		require(isMode(o.Mode), "mode", "apply or plan"),
		require(fitsCron, "sweepEvery", "minutes that divide an hour, such as 5m, or hours that divide a day"),
		require(o.IdleWindow >= 6*time.Second && o.IdleWindow <= time.Hour && o.IdleWindow%time.Second == 0, "idleWindow", "whole seconds from 6s to 1h"),
		require(o.MaxScale >= 1 && o.MaxScale <= 1000, "maxScale", "from 1 to 1000"),
		require(o.Concurrency >= 1 && o.Concurrency <= 1000, "concurrency", "from 1 to 1000"),
		require(all(slices.Collect(maps.Keys(o.AccountAnnotations)), func(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }),
			"accountAnnotations", "keyed by names such as example.com/role"),
		require(o.CronJob == nil || o.CronJob.APIServer == "" || isServerURL(o.CronJob.APIServer), "cronJob.apiServer", "a URL such as https://10.0.0.1:6443"),
		o.Resources.validate(),
		validateEnv(o.Env),
	)
}

func isServerURL(text string) bool {
	server, err := url.Parse(text)
	return err == nil && server.Scheme == "https" && server.Hostname() != "" && server.User == nil && strings.Trim(server.Path, "/") == ""
}

func (r Resources) validate() error {
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request := r.Requests[name]
		if limit, limited := r.Limits[name]; request.Sign() < 0 || limited && request.Cmp(limit) > 0 {
			return fmt.Errorf("resources.requests.%s must be from 0 to its limit, %s", name, limit.String())
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(r.Requests)), slices.Sorted(maps.Keys(r.Limits))) {
		if !slices.Contains([]string{"cpu", "memory", "ephemeral-storage"}, name) {
			return fmt.Errorf("resources has no %.60q: use cpu, memory or ephemeral-storage", name)
		}
	}
	return nil
}

// validateEnv keeps out what would make the environment disagree with the RBAC,
// and what Knative's webhook refuses.
func validateEnv(variables map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch {
		case len(validation.IsEnvVarName(name)) > 0:
			return fmt.Errorf("env: %.60q cannot be a variable's name", name)
		case strings.HasPrefix(name, "LULL_") && name != "LULL_LOG_LEVEL", strings.HasPrefix(name, "K_"), name == "PORT", name == "LISTEN_ADDRESS", name == "KUBECONFIG":
			return fmt.Errorf("env: %s is set by lull or Knative: remove it", name)
		}
	}
	return nil
}
