package installed

import (
	"context"
	"fmt"
	"time"

	"lull.dev/lull/shared/kube"
)

// sliceDelay is for kube-proxy and the API server to see that an EndpointSlice has gone.
const sliceDelay = 3 * time.Second

// isRelayed reports whether calls to an operator's webhooks are meant to pass the source.
func (d Deployed) isRelayed() bool {
	return d.Operator() != nil && len(d.Operator().Webhooks) > 0 && d.Mode() == kube.Apply && d.Record.Paused == "" && !d.ActedOut()
}

// adviseOnWebhooks finds a Service that nothing would answer while its operator sleeps.
func (c Connection) adviseOnWebhooks(ctx context.Context, fn Function, s *OperatorStatus) error {
	if !fn.isRelayed() {
		return nil
	}
	for _, webhook := range fn.Operator().Webhooks {
		slice, err := endpointSlices.Get(ctx, c.Reader(), s.Namespace, webhook.SliceName())
		if err != nil {
			return err
		}
		if slice == nil {
			s.advise("keep its Deployment up, and see the source's log", "its webhooks' Service %s does not lead to the source", webhook.Service)
		}
	}
	return nil
}

// handBackWebhooks leaves each Service to its Deployment before the source goes. It changes nothing if one has no pod to answer.
func (in *Installation) handBackWebhooks(ctx context.Context, client *kube.Client, mode kube.Mode) error {
	var relayed []string
	for _, fn := range in.Functions {
		if !fn.isRelayed() {
			continue
		}
		operator := fn.Operator()
		deployment, err := kube.Deployments.Get(ctx, client, operator.Namespace, operator.Deployment)
		if err != nil {
			return err
		}
		if deployment != nil && deployment.Status.ReadyReplicas == 0 {
			return fmt.Errorf("nothing would answer the webhooks of %s: first run %s and wait until its pod is ready, or delete its own manifests",
				fn.Name, in.scale(operator, 1))
		}
		relayed = append(relayed, fn.Name)
	}
	if len(relayed) == 0 {
		return nil
	}
	if mode == kube.Apply {
		// The source would otherwise make the slices again.
		if _, err := in.Pause(ctx, relayed, false); err != nil {
			return err
		}
	}
	for _, name := range relayed {
		operator := in.Find(name).Operator()
		for _, webhook := range operator.Webhooks {
			slice, err := endpointSlices.Get(ctx, client, operator.Namespace, webhook.SliceName())
			if slice != nil {
				err = kube.IgnoreNotFound(endpointSlices.Delete(ctx, client, slice, "its Deployment answers its webhooks"))
			}
			if err != nil {
				return err
			}
		}
	}
	if mode != kube.Apply {
		return nil
	}
	return in.Clock.Sleep(ctx, sliceDelay)
}
