package blackbox

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const (
	// siteWebhook matches nothing, so that other tests can share its cluster.
	siteWebhook = `
---
{apiVersion: v1, kind: Service, metadata: {namespace: sites-system, name: webhooks}, spec: {selector: {control-plane: controller-manager}, ports: [{port: 443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: sites}
webhooks:
- {name: sites.web.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: sites-system, name: webhooks}}}`

	endpointSlice = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  namespace: sites-system
  name: %s
  labels: {kubernetes.io/service-name: webhooks, app.kubernetes.io/part-of: lull, lull.dev/relayed-for: sites}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]`
)

func uninstallLeavesNoWebhookUnanswered(t *testing.T, s site) {
	manifests := sampleManifests(t) + siteWebhook
	s.apply("%s", manifests)
	s.install(fmt.Sprintf("{image: example.com/lull:1, mode: apply, functions: {sites: {operator: {manifests: [%q]}}}}", writeFile(t, manifests)))
	s.scaleSites(0)
	const unled = "its webhooks' Service webhooks does not lead to the source"
	require.Contains(t, s.findings("sweeps", "--wait", "0"), unled)

	account, err := s.Applier.As(t.Context(), rig.Namespace, "lull-source")
	require.NoError(t, err)
	source, err := apply.New(account)
	require.NoError(t, err)
	rig.Eventually(t, "the source may write its slice", func() bool { return source.Apply(t.Context(), fmt.Appendf(nil, endpointSlice, "lull-webhooks")) == nil })
	require.ErrorContains(t, source.Apply(t.Context(), fmt.Appendf(nil, endpointSlice, "another")), "forbidden")
	findings := s.findings("sweeps", "--wait", "0")
	require.NotContains(t, findings, unled)
	require.Contains(t, findings, "the Service webhooks leads to an address that does not answer")

	s.Run("uninstall", "sites").Exits(2, "nothing would answer the webhooks of sites", "--replicas 1")
	require.NotNil(t, s.get(knative.Services.Kind, "sites-system", "sites"))

	require.Contains(t, s.Run("pause", "sites").Exits(0).Stdout, "Nothing answers its webhooks")
	s.Run("resume", "sites").Exits(0)

	s.scaleSites(1)
	s.setStatus(kube.Deployments.Kind, "sites-system", "sites-controller-manager", `"replicas":1,"readyReplicas":1`)
	s.Run("uninstall", "sites").Exits(0)
	require.Nil(t, s.get(declaration.EndpointSlices, "sites-system", "lull-webhooks"))
}
