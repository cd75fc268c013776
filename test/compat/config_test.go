package compat_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/test/lulltest"
)

const effectsFile = "config-effects.txt"

// showKeys are the kinds in which the keys of lull.yaml show. How RBAC and the
// sources are laid out is free to change, and checkCluster shows that they work.
var showKeys = []string{"Service", "ServiceAccount", "Trigger", "PingSource", "CronJob", "NetworkPolicy"}

// optionalKinds are those that a key adds or takes away.
var optionalKinds = []string{
	"Namespace", "Broker", "NetworkPolicy", "ValidatingAdmissionPolicy", "PrometheusRule", "ApiServerSource", "ContainerSource", "CronJob",
}

func renderedBy(t *testing.T, p program, file string) (found facts) {
	objects, err := apply.Parse([]byte(lulltest.CLI{T: t, Program: p.binary}.Run("manifests", "-f", file).Exits(0).Stdout))
	require.NoError(t, err)
	kinds := map[string]bool{}
	for _, object := range objects {
		kinds[object.GetKind()] = true
		if slices.Contains(showKeys, object.GetKind()) {
			found.addLeaves(object.GetKind()+" "+object.GetName()+" ", object.Object)
		}
	}
	for _, kind := range optionalKinds {
		found.add("has a %s = %t", kind, kinds[kind])
	}
	return found
}

// effectsOf are what each of the baseline's files renders, less what is given.
func (b baseline) effectsOf(t *testing.T, p program, given facts) (found facts) {
	for _, file := range glob(t, b.path("config", "*.yaml")) {
		for _, fact := range renderedBy(t, p, file).without(given) {
			found.add("%s: %s", filepath.Base(file), fact)
		}
	}
	return found
}

func (b baseline) recordConfigFiles(t *testing.T, release program) {
	var text strings.Builder
	for _, file := range glob(t, b.path("config", "*.yaml")) {
		text.WriteString(read(t, file))
	}
	keys := regexp.MustCompile(`(?m)^key (?:\S+\.)?(\w+) by default|has the key = "(\w+)"`)
	for _, match := range keys.FindAllStringSubmatch(read(t, b.path(settingsFile)), -1) {
		require.Contains(t, text.String(), match[1]+match[2]+":", "give that key a value in %s/config", inputs)
	}
	// What the functions get with no key at all is not the keys' doing.
	anyway := renderedBy(t, release, b.path(installFile))
	b.write(t, effectsFile, b.effectsOf(t, release, anyway).String())
}

func (b baseline) checkConfigFiles(t *testing.T) {
	now := b.effectsOf(t, current(t), nil)
	assertKept(t, b.lost(t, effectsFile, now), now)

	t.Run("a key that is accepted and ignored is caught", func(t *testing.T) {
		ignored := []string{"maxScale", "ddpPath", "network_policy"}
		deaf := current(t).broken(t, `grep -Ev '`+strings.Join(ignored, "|")+`' "$3" | lull manifests -f -`)
		lost := b.lost(t, effectsFile, b.effectsOf(t, deaf, nil))
		assertCaught(t, lost, `max-scale = "9"`)
		assertCaught(t, lost, `FLOWCONFIG_DDP_PATH`)
		assertCaught(t, lost, `has a NetworkPolicy = false`)
	})
}
