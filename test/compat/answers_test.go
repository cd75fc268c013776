package compat_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const answersFile = "answers.txt"

// documented keeps the answers that the user docs show: exit codes, statuses, some
// headers, and the reply, which is also what plan, sweep and replay print.
func documented(answers facts) facts {
	return answers.matching(`: (exit code|status|Lull-\w+|Ce-Type|Ce-Specversion) = |: \.(version|changes\[\])`).except(`replay --list .*: \.`)
}

// answersOf runs commands and requests on the recorded cluster, whose pod web it
// unmarks whenever one needs work to do. A line that is added here has no fact in
// older baselines. One that is changed loses theirs.
func (b baseline) answersOf(t *testing.T, c *cluster, p program) facts {
	return documented(append(b.exitsOf(t, c, p), c.repliesOf(t, p, func(url string) string { return url })...))
}

func (c *cluster) unmark(t *testing.T) {
	c.patch(t, kube.Pods.Kind, "default", "web", `{"metadata":{"labels":{"liqo.io/remote-unavailable":null}}}`)
}

func (b baseline) exitsOf(t *testing.T, c *cluster, p program) (found facts) {
	// A line may start with variables, and @ is the baseline's folder.
	try := func(when string, lines ...string) {
		for _, line := range lines {
			variables, command, _ := strings.Cut(line, "lull ")
			args := strings.Fields(command)
			for i := range args {
				args[i] = strings.Replace(args[i], "@", string(b), 1)
			}
			result := c.asAdmin(t, p, strings.Fields(variables)...).Run(args...)
			found.add("%s: %s: exit code = %d", when, line, result.Code)
			if strings.Contains(line, "-o json") {
				found.addShape(when+": "+line+": ", result.Stdout)
			}
		}
	}
	try("paused", "lull resume podstatus", "lull resume podstatus")
	try("settled",
		"lull version", "lull completion bash", "lull plan podstatus", "lull plan --installed podstatus", "lull sweep podstatus",
		"lull event node virtual-1 -o json", "lull event sweep --function podstatus -o json", "lull event pod web --curl",
		"lull guard daemonset/network-agent -o json", "lull manifests podstatus", "lull uninstall podstatus --dry-run",
		"lull --version", "lull init --schema", "lull manifests podstatus --source quiet", "lull history podstatus --since 12h",
		"lull replay --list -o json", "lull replay --dry-run --function podstatus",
		"lull replay @/events/1.json -o json", "lull replay @/events/batch.json -o json", "lull replay --function workloadguard",
		"lull replay --drop", "lull replay", "lull status podstatus",
	)
	try("a mistake",
		"lull swep", "lull plan --nope", "lull plan -o xml", "lull plan podstatos", "lull plan flowconfig", "lull plan --context nope",
		"lull plan -f @/absent", "lull manifests -f @/guard.yaml", "lull manifests -n Bad_Name", "lull event", "lull event node ../x",
		"lull guard daemonset/absent", "lull pause", "lull replay @/lull.yaml", "lull serve", "lull source",
		"lull history --since never", "lull manifests --source loud", "lull create",
		"LULL_MODE=dry lull sweep podstatus", "LULL_CONCURRENCY=0 lull sweep podstatus", "LULL_LOG_LEVEL=loud lull sweep podstatus",
		"LULL_NAMESPACE=Bad_Name lull sweep podstatus", "LULL_AUTH_AUDIENCE=a lull serve podstatus", "PORT=http lull serve podstatus",
	)
	c.unmark(t)
	// Each plan shows whether the line before it wrote.
	try("a pod lacks its mark",
		"lull plan podstatus -o json", "lull plan podstatus --server-dry-run", "lull replay @/events/1.json --dry-run",
		"LULL_MODE=Plan lull sweep podstatus", "LULL_MODE=plan lull plan podstatus",
		"lull pause podstatus", "lull sweep podstatus", "lull plan podstatus", "lull resume podstatus",
		"MODE=plan NAMESPACE=Bad_Name lull sweep podstatus -o json", "LULL_FUNCTION=podstatus lull plan",
	)
	c.patch(t, kube.Leases.Kind, rig.Namespace, "lull-podstatus", `{"spec":{"renewTime":"2001-01-01T00:00:00.000000Z"}}`)
	try("a sweep is overdue", "lull status podstatus", "lull doctor podstatus")
	return found
}

var (
	leafValue = regexp.MustCompile(` = .*`)
	// varying are the fields whose value is no promise.
	varying = regexp.MustCompile(`\.reason = `)
)

// addShape adds the leaves of JSON output. Of those that vary, it adds only that they exist.
func (f *facts) addShape(prefix, output string) {
	var value any
	if json.Unmarshal([]byte(output), &value) != nil {
		f.add("%sno JSON", prefix)
		return
	}
	var leaves facts
	leaves.addLeaves("", value)
	for _, leaf := range leaves {
		if varying.MatchString(leaf) {
			leaf = leafValue.ReplaceAllString(leaf, " is present")
		}
		f.add("%s%s", prefix, leaf)
	}
}

func (b baseline) checkAnswers(t *testing.T, c *cluster) {
	now := b.answersOf(t, c, current(t))
	assertKept(t, documented(b.lost(t, answersFile, now)), now)

	t.Run("another exit code and another field are caught", func(t *testing.T) {
		// Only a plan runs, and its pipe ends with sed's exit code.
		p := current(t).broken(t, `case $1 in plan) lull "$@" | sed 's/"changes"/"edits"/' ;; esac`)
		lost := documented(b.lost(t, answersFile, b.exitsOf(t, c, p)))
		assertCaught(t, lost, `: lull plan podstatus: exit code = 1`)
		assertCaught(t, lost, `: lull plan podstatus -o json: \.changes\[\]\.verb`)
	})
	t.Run("another status and a lost header are caught", func(t *testing.T) {
		lost := documented(b.lost(t, answersFile, c.repliesOf(t, current(t), func(own string) string { return garbled(t, own) })))
		assertCaught(t, lost, `an impossible name: status = 422`)
		assertCaught(t, lost, `Lull-Serves`)
		assert.Empty(t, lost.matching(`HTTP, (readiness|a GET): `), "what the proxy leaves alone")
	})
}
