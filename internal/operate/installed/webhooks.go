package installed

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/mod/semver"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/kube"
)

// sliceDelay is for kube-proxy and the API server to see that an EndpointSlice has gone.
const sliceDelay = 3 * time.Second

// isRelayed reports whether calls to an operator's webhooks are meant to pass the source.
func (d Deployed) isRelayed() bool {
	return d.Operator() != nil && len(d.Operator().Webhooks) > 0 && d.Mode() == kube.Apply && d.Record.Paused == "" && !d.ActedOut()
}

// adviseOnWebhooks warns of a webhook's Service that does not lead to the source, and of one that leads to
// a source which will not answer, because its pod has gone or the webhook is no longer declared.
func (c Connection) adviseOnWebhooks(ctx context.Context, fn Member, s *OperatorStatus) error {
	if !fn.isRelayed() {
		return nil
	}
	found, err := endpointSlices.List(ctx, c.Reader(), kube.Query{Namespace: s.Namespace, Labels: ownLabel + "," + declaration.RelayedForLabel + "=" + fn.Name})
	if err != nil {
		return err
	}
	pods, err := kube.Pods.List(ctx, c.Reader(), kube.Query{Namespace: c.Namespace, Labels: ownLabel})
	if err != nil {
		return err
	}
	for _, webhook := range fn.Operator().Webhooks {
		if !slices.ContainsFunc(found, func(slice *discoveryv1.EndpointSlice) bool { return slice.Name == webhook.SliceName() }) {
			s.advise("keep its Deployment up, and see the source's log", "its webhooks' Service %s does not lead to the source", webhook.Service)
		}
	}
	for _, slice := range found {
		service := slice.Labels[discoveryv1.LabelServiceName]
		isLive := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.PodIP == declaration.RelayOf(slice) })
		if !isLive || !fn.Operator().HasWebhook(service) {
			s.advise(c.Kubectl("-n", s.Namespace, "delete", "endpointslice", slice.Name), "the Service %s leads to an address that does not answer its calls", service)
		}
	}
	return c.adviseOnRouting(ctx, s)
}

// adviseOnRouting warns by version alone, since the API server does not show whether it runs with --enable-aggregator-routing.
func (c Connection) adviseOnRouting(ctx context.Context, s *OperatorStatus) error {
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(c.Config))
	if err != nil {
		return err
	}
	var server apiversion.Info
	body, err := client.Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &server)
	}
	if err == nil && semver.Compare(semver.MajorMinor(server.GitVersion), "v1.34") < 0 {
		s.advise("if it does, as on GKE and OpenShift, keep its Deployment up",
			"this API server is older than 1.34, so it cannot call a sleeping webhook if it runs with --enable-aggregator-routing")
	}
	return err
}

// Unanswered says how to have the webhooks of a paused operator answered, or gives "" if they are or it has none.
func (c Connection) Unanswered(ctx context.Context, fn Paused) string {
	operator := fn.Operator()
	if operator == nil || len(operator.Webhooks) == 0 {
		return ""
	}
	if deployment, _ := kube.Deployments.Get(ctx, c.Reader(), operator.Namespace, operator.Deployment); deployment != nil && WantsPods(deployment) {
		return ""
	}
	return "Nothing answers its webhooks, so the writes that they check will fail. To have its Deployment run it: " + c.scale(operator, 1)
}

// handBackWebhooks leads each webhook's Service back to the operator's Deployment before the source goes.
// If one of those Deployments has no ready pod, it fails and changes nothing.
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
