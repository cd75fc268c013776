package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhatAFailedTemplateLeavesIsRefused(t *testing.T) {
	for text, wanted := range map[string]string{
		"# Source: lull.yaml\n":               "holds only comments",
		"---\n# one\n---\n# two\n":            "holds only comments",
		"null":                                "is empty",
		"{}":                                  "is empty",
		"env:\nauthentication:\n":             "is empty",
		"functions: null":                     "name each function",
		"functions: {podstatus: null}":        "functions.podstatus is null",
		"functions: {podstatus: {mode: ''}}":  "functions.podstatus.mode is empty",
		"functions: {podstatus: {mode: ~}}":   "functions.podstatus.mode has no value",
		"functions: {podstatus: {cronJob: }}": "functions.podstatus.cronJob has no value",
		"networkPolicy: 'null'":               "networkPolicy must be true or false",
		"delivery: {retry: ''}":               "delivery.retry must be a whole number",
		"image: 'example.com/lull:'":          "image must be",
		"env: {A: null}":                      "env.A has no value",
		"tolerations: [null]":                 "tolerations[0] has no value",
		"imagePullSecrets: [null]":            "no item left empty",

		"functions: {workloadguard: {settings: {namespaces: [null]}}}":                     "no item left empty",
		"functions: {podstatus: {cronJob: {}}}\n---\nfunctions: {podstatus: {cronJob: ~}}": "cronJob is set twice",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, wanted, text)
	}
}

func TestNullTurnsTheCronJobOff(t *testing.T) {
	for options, wanted := range map[string]bool{"": false, "{cronJob: null}": false, "{cronJob: ~}": false, "{cronJob: {}}": true} {
		install, err := load(t, "functions:\n  podstatus: "+options)
		require.NoError(t, err)
		require.Equal(t, wanted, install.Selected[0].CronJob != nil, options)
	}
}

func TestWhatTheClusterWouldRefuseHalfwayIsRefusedFirst(t *testing.T) {
	const required = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
	for _, c := range []struct{ text, wanted string }{
		{"labels: {team: a b}", "labels.team must be"},
		{"labels: {app.kubernetes.io/part-of: shop}", "is set by lull"},
		{"labels: {networking.knative.dev/visibility: ''}", "is set by lull"},
		{"annotations: {autoscaling.knative.dev/min-scale: 1}", "is set by lull"},
		{"annotations: {lull.dev/paused: now}", "is set by lull"},
		{"quietSource: {nodeSelector: {'a b': c}}", "quietSource.nodeSelector"},
		{"tolerations: {key: a}", "tolerations must be a list"},
		{"tolerations: [{key: a, efect: NoSchedule}]", `tolerations[0] has no key "efect"`},
		{"tolerations: [{key: a, operator: Exists, value: b}]", "tolerations[0].value must be"},
		{required + "[{matchExpressions: [{key: a, operator: in}]}]}}}", "affinity.nodeAffinity.operator must be"},
		{"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}", "topologyKey must be"},
		{"deadLetters: {resources: {requests: {memory: 1Gi}}}", "deadLetters.resources.requests.memory must be"},
		{"secretEnv: {LULL_MODE: {name: a, key: b}}", "LULL_MODE is set by lull"},
		{"secretEnv: {A: {name: a}}", "secretEnv.A must be"},
		{"{env: {A: b}, secretEnv: {A: {name: a, key: b}}}", "is in env too"},
		{"secretEnv: {WORKLOADGUARD_NAMESPACES: {name: a, key: b}}", "take it out of secretEnv"},
		{"caBundle: {configMap: a, secret: b}", "caBundle must be"},
		{"functions: {podstatus: {cronJob: {priorityClassName: No_Such}}}", "functions.podstatus.cronJob.priorityClassName must be"},
		{"{broker: ours, brokerClass: Kafka}", "left out when broker is set"},
		{required + "[&t {matchExpressions: [&e {key: a}" + strings.Repeat(", *e", 500) + "]}" + strings.Repeat(", *t", 500) + "]}}}", "has over"},
	} {
		_, err := load(t, c.text)
		require.ErrorContains(t, err, c.wanted, c.text)
	}
}

func TestDefaultSweepsFollowTheSource(t *testing.T) {
	for text, wanted := range map[string][]time.Duration{
		"source: stock": {30 * time.Minute, 10 * time.Minute},
		"source: quiet": {6 * time.Hour, 6 * time.Hour},
		"{source: quiet, functions: {podstatus: {sweepEvery: 5m}}}": {5 * time.Minute, 6 * time.Hour},
	} {
		install, err := load(t, text, "podstatus", "workloadguard")
		require.NoError(t, err)
		require.Equal(t, wanted, []time.Duration{install.Selected[0].SweepEvery, install.Selected[1].SweepEvery}, text)
	}
}

func TestWarnings(t *testing.T) {
	const sound = "image: example.com/lull:v1\n"
	for text, wanted := range map[string]string{
		sound + "source: stock":                             "",
		"source: quiet":                                     "no image is set",
		sound + "delivery: {retry: 11}":                     "",
		sound + "delivery: {retry: 12}":                     "capped at 11",
		sound + "delivery: {retry: 20}\nbroker: theirs":     "set it to 11",
		sound + "delivery: {retry: 20}\nbrokerClass: Kafka": "",
		sound + "source: stock\nnodeSelector: {pool: a}":    "do not reach them",
		sound + "functions: {podstatus: {mode: plan}}":      "workloadguard is not in the file",

		sound + "functions: {workloadguard: {settings: {namespaces: []}}}": "gets its default, kube-system",
	} {
		install, err := load(t, text, "workloadguard")
		require.NoError(t, err)
		if wanted == "" {
			require.Empty(t, install.Warnings(), text)
			continue
		}
		require.Len(t, install.Warnings(), 1, text)
		require.Contains(t, install.Warnings()[0], wanted)
	}
}
