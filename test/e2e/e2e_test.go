//go:build e2e

// Package e2e_test runs the image on the real node that node.sh starts.
package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

func TestOnARealNode(t *testing.T) {
	require.NotEmpty(t, os.Getenv("CNI_CONFIG"), "run this through make e2e, never against a cluster of yours")
	defer func() {
		if t.Failed() {
			for _, args := range []string{"get nodes,pods,workloadguards -A -o wide", "get events -A --field-selector type=Warning"} {
				output, _ := run(t, nil, args)
				t.Logf("kubectl %s\n%s", args, output)
			}
			t.Log(logs(t))
		}
	}()
	install(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"pods are confined as shipped", podsAreConfined},
		{"a deleted DaemonSet comes back", deletedDaemonSetComesBack},
		{"a flowconfig pod is scheduled, and follows its node", flowconfigPodIsScheduled},
		{"no account lacks a permission", func(t *testing.T) { require.NotContains(t, logs(t), "forbidden") }},
		{"the CronJob repairs with no pod network", cronJobRepairsWithNoNetwork},
	} {
		// Each step starts from what the last one left.
		passed := t.Run(step.name, step.run)
		if !passed {
			return
		}
	}
}

func logs(t *testing.T) string {
	return kubectl(t, "logs -n lull-system -l app.kubernetes.io/part-of=lull --prefix --tail -1 --ignore-errors")
}

// podsAreConfined asks the kernel, which shows every process of the node.
func podsAreConfined(t *testing.T) {
	processes, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(t, err)
	var commands []string
	for _, process := range processes {
		line, _ := os.ReadFile(process + "/cmdline") // It may have ended.
		command, isOurs := strings.CutPrefix(string(line), "/usr/local/bin/lull\x00")
		// The sandbox image is packed under the same name, and has no account.
		if _, err := os.Stat(process + "/root/var/run/secrets/kubernetes.io/serviceaccount/token"); !isOurs || err != nil {
			continue
		}
		commands = append(commands, strings.TrimSuffix(command, "\x00"))
		status, err := os.ReadFile(process + "/status")
		require.NoError(t, err)
		for _, line := range []string{"Uid:\t65532\t", "CapBnd:\t0000000000000000\n", "NoNewPrivs:\t1\n", "Seccomp:\t2\n"} {
			require.Contains(t, string(status), line)
		}
		mounts, err := os.ReadFile(process + "/mounts")
		require.NoError(t, err)
		require.Regexp(t, `(?m)^\S+ / \S+ ro,`, string(mounts))
	}
	require.ElementsMatch(t, []string{"serve", "serve", "serve", "source"}, commands, "two functions, the dead-letter sink and the source")
}

func awaitAgent(t *testing.T) {
	t.Helper()
	await(t, "daemonset/agent --for create")
	await(t, "daemonset/agent --for jsonpath={.status.numberAvailable}=1")
	await(t, "pods -l app=agent --for jsonpath={.status.phase}=Running")
}

// deleteAgent returns once its pod is gone, so any pod after that is a new one.
func deleteAgent(t *testing.T) {
	t.Helper()
	pod := strings.TrimSpace(kubectl(t, "get pods -l app=agent -o name"))
	kubectl(t, "delete daemonset/agent --wait=false")
	await(t, pod+" --for delete")
}

func awaitGuard(t *testing.T) {
	t.Helper()
	await(t, "workloadguard/network --for condition=Progressing=False")
	await(t, "workloadguard/network --for condition=Available")
}

func deletedDaemonSetComesBack(t *testing.T) {
	applyFile(t, "guard.yaml")
	awaitAgent(t)
	awaitGuard(t)

	deleteAgent(t)
	awaitAgent(t)
	awaitGuard(t)
}

func flowconfigPodIsScheduled(t *testing.T) {
	const pod = "pod/flowconfig-daemon-node"
	applyFile(t, "flowconfig.yaml")
	for _, count := range []string{"2", "3"} {
		kubectl(t, `patch node/node --subresource status -p {"status":{"capacity":{"intel.com/admin":"`+count+`"}}}`)
		rig.Eventually(t, "a running pod has "+count+" VFs", func() bool {
			state, _ := run(t, nil, "get "+pod+" -o jsonpath={.status.phase},{.spec.containers[0].resources.limits.*}")
			return state == "Running,"+count
		})
		uid := kubectl(t, "get "+pod+" -o jsonpath={.metadata.uid}")
		scheduled := "get events --field-selector reason=Scheduled,involvedObject.uid=" + uid
		require.Equal(t, "default-scheduler", kubectl(t, scheduled+" -o jsonpath={.items[*].reportingComponent}"))
	}
	kubectl(t, "delete flowconfignodeagentdeployment/admin-vfs")
	await(t, pod+" --for delete")
}

func cronJobRepairsWithNoNetwork(t *testing.T) {
	kubectl(t, "scale -n lull-system deployments --all --replicas 0")
	await(t, "-n lull-system pods --all --for delete")
	require.NoError(t, os.Remove(os.Getenv("CNI_CONFIG")))
	await(t, "node/node --for jsonpath={.spec.taints[?(@.effect==\"NoSchedule\")].key}=node.kubernetes.io/not-ready")

	deleteAgent(t)
	require.Empty(t, kubectl(t, "get daemonset/agent --ignore-not-found"))
	kubectl(t, `patch -n lull-system cronjob/lull-workloadguard-sweep -p {"spec":{"suspend":false}}`)
	awaitAgent(t)
	await(t, "-n lull-system cronjob/lull-workloadguard-sweep --for jsonpath={.status.lastSuccessfulTime}")
}
