package compat_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/install/apply"
)

const effectsFile = "config-effects.txt"

// showKeys are the kinds in which the keys of lull.yaml show. How RBAC and the
// sources are laid out is free to change, and checkCluster shows that they work.
var showKeys = []string{"Service", "ServiceAccount", "Broker", "Trigger", "PingSource", "ContainerSource", "CronJob", "NetworkPolicy"}

// converted matches where a key's value shows in another form than the file's.
const converted = `: (has a|mentions) |\.(schedule|backoffDelay|hostNetwork|audience|spec\.config\.\w+) = |env\[KUBERNETES_SERVICE_\w+\]\.value = `

// optionalKinds are those that a key adds or takes away.
var optionalKinds = []string{
	"Namespace", "Broker", "NetworkPolicy", "ValidatingAdmissionPolicy", "PrometheusRule", "ApiServerSource", "ContainerSource", "CronJob",
}

func renderedBy(t *testing.T, p program, file string) (found facts) {
	manifests := p.render(t, file)
	objects, err := apply.Parse([]byte(manifests))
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
	// Whichever object holds them, such as a watch's selector or an operator's rights.
	for _, name := range regexp.MustCompile(`[\w.]*example\.com/[\w-]+`).FindAllString(manifests, -1) {
		found.add("mentions %s", name)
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

// askedFor keeps the effects that a key asked for: a value of its file, or a
// documented variable. The rest of a manifest is free to change.
func (b baseline) askedFor(t *testing.T, effects facts) facts {
	kept := effects.matching(converted)
	for _, variable := range regexp.MustCompile(`(?m)^variable (\w+) has the key = "\w`).FindAllStringSubmatch(read(t, b.path(settingsFile)), -1) {
		kept = append(kept, effects.matching(`env\[`+variable[1]+`\]\.value = `)...)
	}
	for _, file := range glob(t, b.path("config", "*.yaml")) {
		kept = append(kept, effects.matching(`^`+filepath.Base(file)+`: .* = (`+strings.Join(valuesIn(t, file), "|")+`)$`)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(kept)))
}

// valuesIn are patterns of a file's values, as a manifest could hold them.
func valuesIn(t *testing.T, file string) (patterns []string) {
	var leaves facts
	for document := range strings.SplitSeq(read(t, file), "\n---\n") {
		var keys map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(document), &keys))
		delete(keys, "version")
		leaves.addLeaves("", keys)
	}
	for _, leaf := range leaves.except(` = (true|false)$`) {
		_, value, _ := strings.Cut(leaf, " = ")
		patterns = append(patterns, `"?`+regexp.QuoteMeta(value)+`"?`)
	}
	return patterns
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
	b.write(t, effectsFile, b.askedFor(t, b.effectsOf(t, release, anyway)).String())
}

func (b baseline) checkConfigFiles(t *testing.T) {
	now := b.effectsOf(t, current(t), nil)
	assertKept(t, b.askedFor(t, b.lost(t, effectsFile, now)), now)

	t.Run("a key that is accepted and ignored is caught", func(t *testing.T) {
		ignored := []string{"maxScale", "ddpPath", "network_policy"}
		deaf := current(t).broken(t, `cd "$(dirname "$3")" && grep -Ev '`+strings.Join(ignored, "|")+`' "$(basename "$3")" | { shift 3; lull manifests -f - "$@"; }`)
		lost := b.askedFor(t, b.lost(t, effectsFile, b.effectsOf(t, deaf, nil)))
		assertCaught(t, lost, `max-scale = "9"`)
		assertCaught(t, lost, `FLOWCONFIG_DDP_PATH`)
		assertCaught(t, lost, `has a NetworkPolicy = false`)
	})
}
