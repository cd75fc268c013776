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

func isNamespacedName(text string) bool {
	namespace, name, _ := strings.Cut(text, "/")
	return isLabel(namespace) && isName(name)
}

func isQualifiedName(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }

// under puts the path of an enclosing key before the key that an error starts with.
func under(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s.%w", path, err)
}

func (f File) validate() error {
	backoff := f.Delivery.BackoffDelay
	return cmp.Or(
		require(f.Version == 1, "version", "1, the only one that this release reads"),
		require(isLabel(f.Namespace), "namespace", "a namespace's name: lower-case letters, digits and dashes"),
		require(isImage(f.Image), "image", "an image reference such as example.com/lull:v1"),
		require(f.SharedImage == "" || isImage(f.SharedImage), "sharedImage", "an image reference such as example.com/lull:v1"),
		require(all(f.ImagePullSecrets, isName), "imagePullSecrets", "names of Secrets"),
		require(f.Source == StockSource || f.Source == QuietSource, "source", "stock or quiet"),
		require(f.Broker == "" || isName(f.Broker), "broker", "the name of a Broker in lull's namespace"),
		require(f.Broker == "" || f.BrokerClass+f.BrokerConfig == "", "brokerClass and brokerConfig", "left out when broker is set"),
		require(f.BrokerClass == "" || isQualifiedName(f.BrokerClass), "brokerClass", "a name such as MTChannelBasedBroker or Kafka"),
		require(f.BrokerConfig == "" || isNamespacedName(f.BrokerConfig), "brokerConfig", "a ConfigMap as namespace/name"),
		require(isMode(f.Mode), "mode", "apply or plan"),
		require(f.Delivery.Retry >= 0 && f.Delivery.Retry <= 20, "delivery.retry", "from 0 to 20"),
		require(backoff >= time.Millisecond && backoff <= time.Minute, "delivery.backoffDelay", "from 1ms to 1m"),
		require(len(f.IngressNamespaces) > 0 && all(f.IngressNamespaces, isLabel), "ingressNamespaces", "one or more names of namespaces"),
		require(all(f.Authentication.Accounts, isNamespacedName), "authentication.accounts", "ServiceAccounts as namespace/name"),
		f.validateWorkload(f.Workload),
		under("quietSource", f.validateWorkload(f.QuietSource)),
		under("deadLetters", f.validateWorkload(f.DeadLetters)),
	)
}

// isImage also refuses what a template leaves when its tag or registry is unset.
func isImage(image string) bool {
	isOdd := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }
	return image != "" && !strings.ContainsFunc(image, isOdd) && strings.Trim(image, ":@/") == image
}

func (f File) validateOptions(o Options, effective Workload) error {
	window := o.IdleWindow
	return cmp.Or(
		require(isMode(o.Mode), "mode", "apply or plan"),
		require(o.Image == "" || isImage(o.Image), "image", "an image reference such as example.com/operator:v1"),
		require(fitsCron(o.SweepEvery), "sweepEvery", "minutes that divide an hour, such as 5m, or hours that divide a day"),
		require(window >= 6*time.Second && window <= time.Hour && window%time.Second == 0, "idleWindow", "whole seconds from 6s to 1h"),
		require(o.MaxScale >= 1 && o.MaxScale <= 1000, "maxScale", "from 1 to 1000"),
		require(o.Concurrency >= 1 && o.Concurrency <= 1000, "concurrency", "from 1 to 1000"),
		require(all(sortedKeys(o.AccountAnnotations), isQualifiedName), "accountAnnotations", "keyed by names such as example.com/role"),
		validateLayer(o.Workload, effective),
		under("cronJob", f.validateCronJob(o)),
	)
}

func (f File) validateCronJob(o Options) error {
	if o.CronJob == nil {
		return nil
	}
	return cmp.Or(
		require(o.CronJob.APIServer == "" || isServerURL(o.CronJob.APIServer), "apiServer", "a URL such as https://10.0.0.1:6443"),
		f.validateWorkload(o.Workload, o.CronJob.Workload),
	)
}

func fitsCron(period time.Duration) bool {
	if period <= 0 || period%time.Minute != 0 {
		return false
	}
	return time.Hour%period == 0 || (period%time.Hour == 0 && (24*time.Hour)%period == 0)
}

func sortedKeys[V any](entries map[string]V) []string { return slices.Sorted(maps.Keys(entries)) }

func isServerURL(text string) bool {
	server, err := url.Parse(text)
	return err == nil && server.Scheme == "https" && server.Hostname() != "" && server.User == nil && strings.Trim(server.Path, "/") == ""
}
