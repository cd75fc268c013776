package installed

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/shared/kube"
)

// object checks one of Knative's objects, and then what stands behind it.
func (s *survey) object(ctx context.Context, o knativeObject) error {
	part := Gap{Part: o.kind.Ref(o.namespace, o.name).String(), Component: o.component, Blocks: true}
	if o.kind == knative.ContainerSources.Kind {
		part.Part = "the quiet source"
	}
	live, err := s.objects.Get(ctx, o.kind, o.namespace, o.name)
	if err != nil {
		return s.unread(Gap{Part: "Knative's objects"}, o.kind, o.namespace, err)
	}
	if live == nil {
		part.Cause = "is missing"
		s.add(part)
		return nil
	}
	part.Fix = s.Kubectl("-n", o.namespace, "describe", o.kind.String(), o.name)
	gap, found := s.readiness(part, o.kind, live)

	switch o.kind {
	case knative.Brokers.Kind:
		err = s.broker(ctx, live, !found)
	case knative.Services.Kind:
		if found && live.Status.ObservedGeneration == live.Generation && live.Status.LatestCreatedRevisionName != "" {
			revision := &metav1.LabelSelector{MatchLabels: map[string]string{knative.RevisionLabel: live.Status.LatestCreatedRevisionName}}
			gap, err = s.withPodFailure(ctx, gap, o.namespace, revision)
		}
		if err == nil {
			err = s.address(ctx, "Serving's ingress", live.Status.Host(), !found)
		}
	case knative.ContainerSources.Kind, knative.APIServerSources.Kind:
		gap, found, err = s.sourcePods(ctx, part, live, gap, found)
	}
	if found {
		// A rollout that has failed for good blocks, even though an old revision still serves.
		gap.Blocks = gap.Blocks || (gap.Failed() && len(live.Status.Conditions) > 0)
		s.add(gap)
	}
	return err
}

// readiness goes by an object's Ready condition.
func (s *survey) readiness(gap Gap, kind kube.Kind, live *knative.AnyObject) (_ Gap, found bool) {
	ready := live.Status.GetCondition(apis.ConditionReady)
	current := live.Status.ObservedGeneration == live.Generation
	switch {
	case ready == nil:
		gap.Cause = "is not ready: no controller has reported on it"
		// With no Knative in sight there is nothing to wait for, and no path to judge.
		gap.Blocks, gap.Pending = !s.noKnative, !s.noKnative && s.isRecent(live.CreationTimestamp.Time)
		return gap, true
	case ready.IsTrue() && current:
		return gap, false
	case ready.IsTrue():
		gap.Cause, gap.Blocks, gap.Pending = "has a change that Knative has not acted on yet", false, true
		return gap, true
	}
	gap.Cause = joinCauses("is not ready", ready.Reason, ready.Message)
	gap.Pending = !current || s.isRecent(ready.LastTransitionTime.Inner.Time)
	// Eventing reports False while an object waits for another, so False may pass. Serving reports
	// Unknown while it waits, and the old revision serves meanwhile, so its False is final.
	if kind == knative.Services.Kind {
		gap.Pending = gap.Pending && (ready.IsUnknown() || !current)
		if ready.IsUnknown() && live.Generation > 1 && live.Status.LatestReadyRevisionName != "" {
			gap.Cause, gap.Blocks = joinCauses("has not finished rolling out", ready.Reason, ready.Message), false
		}
	}
	return gap, true
}

// broker follows an event through a Broker's ingress, dispatcher and filter.
func (s *survey) broker(ctx context.Context, broker *knative.AnyObject, ready bool) error {
	ingress, channel := broker.Status.Host(), broker.Status.ChannelHost()
	if err := s.address(ctx, "the Broker's ingress", ingress, ready); err != nil || ingress == "" {
		return err
	}
	if channel == "" {
		if ready {
			s.unseen(Gap{Part: "the Broker's dispatcher"}, "check it as the manual of that class describes",
				"a Broker of the class %q does not say where it runs", broker.Annotations[knative.BrokerClass])
		}
		return nil
	}
	if err := s.address(ctx, "the Broker's dispatcher", channel, ready); err != nil {
		return err
	}
	_, domain, _ := strings.Cut(ingress, ".")
	return s.address(ctx, "the Broker's filter", knative.BrokerFilter+"."+domain, ready)
}

func joinCauses(causes ...string) string {
	var text []string
	for _, cause := range causes {
		if cause != "" {
			text = append(text, cause)
		}
	}
	return strings.Join(text, ": ")
}
