package compat_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/kube"
)

// The namespace in which a release is stopped with work left to do, and its Sites.
const (
	unfinished    = "unfinished"
	refusedSite   = "refused"
	contestedSite = "contested"
)

// An object's allowance of repeated writes, and how soon it earns one back.
const (
	allowance = 10
	earnEvery = 20 * time.Second
)

var sites = kube.Kind{Group: "example.com", Version: "v1", Name: "Site", Plural: "sites", Namespaced: true}

func aboutSite(namespace, name string) request {
	return binary("dev.knative.apiserver.ref.update", "Ce-Apiversion", "example.com/v1", "Ce-Kind", sites.Name, "Ce-Namespace", namespace, "Ce-Name", name)
}

// repairsUntilBraked plays a rival that undoes each repair.
func (c *cluster) repairsUntilBraked(t *testing.T, url string) (repairs int) {
	for ; repairs < 3*allowance; repairs++ {
		c.patch(t, kube.Services.Kind, unfinished, contestedSite, `{"spec":{"selector":{"example.com/site":"rival"}}}`)
		aboutSite(unfinished, contestedSite).send(t, url)
		service, err := kube.Services.Get(t.Context(), c.Client(), unfinished, contestedSite)
		require.NoError(t, err)
		if service.Spec.Selector["example.com/site"] == "rival" {
			break
		}
	}
	return repairs
}

// checkBrake requires that a new process gets no new allowance.
func (c *cluster) checkBrake(t *testing.T, url string, restored time.Time) {
	repairs := c.repairsUntilBraked(t, url)
	assert.LessOrEqual(t, repairs, 2+int(time.Since(restored)/earnEvery), "the brake has forgotten the fight")
}

// checkTimer sends no sweep and no event, so only the stored timer names the key.
func (c *cluster) checkTimer(t *testing.T, url string) {
	got := ping("Ce-Lulltimer", "true").send(t, url)
	service, err := kube.Services.Get(t.Context(), c.Client(), unfinished, refusedSite)
	require.NoError(t, err)
	assert.NotNil(t, service, "the timer's key was not run: %d %s", got.status, got.body)
}

// checkOwnedFields requires that a field goes when its owner no longer sets it.
func (c *cluster) checkOwnedFields(t *testing.T, url string) {
	c.patch(t, sites, "default", "blog", `{"spec":{"replicas":null}}`)
	require.Equal(t, http.StatusOK, aboutSite("default", "blog").send(t, url).status)
	deployment, err := kube.Deployments.Get(t.Context(), c.Client(), "default", "blog")
	require.NoError(t, err)
	assert.EqualValues(t, 1, *deployment.Spec.Replicas, "the server's default")
}
