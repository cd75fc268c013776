package demo

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
	"lull.dev/lull/shared/kube"
)

const (
	networkGuard = `
apiVersion: lull.dev/v1alpha1
kind: WorkloadGuard
metadata: {name: network}
spec:
  workloads:
  - manifest:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {namespace: kube-system, name: network-agent}
      spec:
        selector: {matchLabels: {app: network}}
        template:
          metadata: {labels: {app: network}}
          spec: {containers: [{name: agent, image: agent}]}`

	networkAgent = "network-agent"
	hangTimeout  = "4s"
)

func playWorkloadGuard(s *stage) {
	s.start(nil)

	s.say("A guard declares the DaemonSet network-agent, which does not exist. workloadguard is at zero.")
	s.apply(networkGuard)
	s.expect("the DaemonSet is created, and the guard says Progressing", s.guardSays("Progressing"))

	s.say("Its pods come up. The demo plays the DaemonSet controller.")
	s.do(s.rollOutNetworkAgent)
	s.expect("the guard says Available", s.guardSays("Available"))
	s.expectAsleep()

	s.start(map[string]string{"WORKLOADGUARD_HANG_TIMEOUT": hangTimeout})
	s.say("Someone deletes the DaemonSet, and its new pods never start. The hang timeout is %s here.", hangTimeout)
	s.remove(kube.DaemonSets.Kind, metav1.NamespaceSystem, networkAgent)
	s.expect("it is back", func() (bool, error) {
		agent, err := kube.DaemonSets.Metadata().Get(s.ctx, s.client, metav1.NamespaceSystem, networkAgent)
		return agent != nil, err
	})
	s.expect("with no change and no sweep, a timer has reported RolloutHung", s.hungByTimer)
	s.expectAsleep()
}

func (s *stage) hungByTimer() (bool, error) {
	g, err := api.Resource.Get(s.ctx, s.client, "", "network")
	if g == nil {
		return false, err
	}
	hung := slices.ContainsFunc(g.Status.Conditions, func(c api.Condition) bool { return c.Reason == "RolloutHung" })
	return hung && s.runner.State(s.function.Name).Timers > 0, nil
}

// guardSays holds when the DaemonSet exists and just these conditions are true.
func (s *stage) guardSays(conditions ...string) func() (bool, error) {
	return func() (bool, error) {
		agent, err := kube.DaemonSets.Get(s.ctx, s.client, metav1.NamespaceSystem, networkAgent)
		if agent == nil {
			return false, err
		}
		g, err := api.Resource.Get(s.ctx, s.client, "", "network")
		if g == nil {
			return false, err
		}
		var holding []string
		for _, condition := range g.Status.Conditions {
			if condition.Status == metav1.ConditionTrue {
				holding = append(holding, condition.Type)
			}
		}
		return slices.Equal(holding, conditions), nil
	}
}

func (s *stage) rollOutNetworkAgent() error {
	agent, err := kube.DaemonSets.Get(s.ctx, s.client, metav1.NamespaceSystem, networkAgent)
	if agent == nil {
		return err
	}
	ready := agent.DeepCopy()
	ready.Status.ObservedGeneration = agent.Generation
	ready.Status.DesiredNumberScheduled, ready.Status.UpdatedNumberScheduled, ready.Status.NumberAvailable = 3, 3, 3
	_, err = kube.DaemonSets.Patch(s.ctx, s.client, agent, ready, kube.Edit{Status: true})
	return err
}
