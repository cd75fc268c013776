package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const sitesServices = `
---
{apiVersion: v1, kind: Service, metadata: {namespace: sites-system, name: api}, spec: {selector: {control-plane: controller-manager}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: sites-system, name: metrics}, spec: {selector: {control-plane: controller-manager}, ports: [{port: 8443}]}}`

func TestAnOperatorIsJudgedBeforeLullIsInstalled_Long(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.NewCluster(t), "True")
	binary, manifests := sampleRelease(t)
	file := func(manifests, binary, others string) string {
		return writeFile(t, fmt.Sprintf("functions: {sites: {operator: {manifests: [%q], binary: %q}}, %s}", writeFile(t, manifests), binary, others))
	}
	s.apply("%s", manifests)
	s.apply(blog)
	s.patch(sites, "default", "blog", `{"spec":{"recheckEvery":"1h"}}`)

	t.Run("plan takes it from the file", func(t *testing.T) {
		s := s.in(t)
		s.Run("plan", "-f", file(manifests, binary, "")).Exits(1, "sites would create Service default/blog")
		require.Nil(t, s.get(kube.Services.Kind, "default", "blog"))
	})
	t.Run("with a long timer it is a fit, beside a function that has two sources", func(t *testing.T) {
		s := s.in(t)
		var result forecast.Forecast
		printed := s.Run("forecast", "-f", file(manifests, binary, "podstatus: {}"), "--for", "1s", "-o", "json").Exits(0).Stdout
		require.NoError(t, json.Unmarshal([]byte(printed), &result))
		require.Len(t, result.Estimates, 3)
		operator := result.Estimates[2]
		require.Equal(t, forecast.IsFit, operator.Fit.Verdict, printed)
		require.InDelta(t, 98.5, *operator.AtZero, 0.5)
		require.Positive(t, operator.Fit.Objects)
		require.Positive(t, operator.Fit.Bytes)
		require.Nil(t, s.get(kube.Services.Kind, "default", "blog"))
	})
	t.Run("a short timer and a port are against it, and a busy kind gets its line", func(t *testing.T) {
		s := s.in(t)
		s.patch(sites, "default", "blog", `{"spec":{"recheckEvery":"30s"}}`)
		s.apply(`{apiVersion: v1, kind: Service, metadata: {namespace: default, name: busy}, spec: {ports: [{port: 80}]}}`)
		s.keepPatching(kube.Services.Kind, "default", "busy", `{"metadata":{"annotations":{"at":%q}}}`)
		printed := s.Run("forecast", "-f", file(manifests+sitesServices, binary, ""), "--for", "3s").Exits(0,
			"sites is not a fit", "site:default/blog again after 30s", "others may call it on port 80 of the Service api",
			"port 8443 of the Service metrics does not answer", "watches: {services: {ownedBy: Site.web.example.com}}").Stdout
		require.Regexp(t, `sites +quiet +0\.0%`, printed)
		require.Equal(t, 1, strings.Count(printed, "others may call"))
	})
}
