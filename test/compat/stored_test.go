package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/install/apply"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
)

const (
	guardFile    = "guard.yaml"
	contentsFile = "contents.txt"

	flowPod = "flowconfig-daemon-edge-1"

	// notStored follows from the clock, from Knative or from the program's wording.
	notStored = `^status .*\.(overdue|timerOverdue|state|nextTimer\.by|(faults|notes|findings)\[\]) = `
	// movedByAWrite is what a function's next write replaces.
	movedByAWrite = `^status .functions\[site\]\.(lastChange|problems\[WriteContested\])`
	// movedByASweep is what a sweep renews or settles.
	movedByASweep = `^letters |^status .*\.(lastSweep|failingKeys\[\]|deadLetters) = |^status .functions\[site\]\.(problems|nextTimer|sweepRepairs)`
)

// contents are what a program shows of its records, wherever it keeps them, and what
// the installed CRD leaves of the guards.
func (c *cluster) contents(t *testing.T, p program) (found facts) {
	admin := c.asAdmin(t, p)
	found.addLeaves("status ", decoded[any](t, admin.Run("status", "-o", "json").Stdout))
	found.addLeaves("letters ", decoded[any](t, admin.Run("replay", "--list", "-o", "json").Exits(0).Stdout))
	history := decoded[struct{ Changes []change }](t, admin.Run("history", "-o", "json").Exits(0).Stdout)
	alike := map[string]int{}
	for _, change := range history.Changes {
		text, err := json.Marshal(change)
		require.NoError(t, err)
		alike[string(text)]++
		found.add("history %s, number %d", text, alike[string(text)])
	}
	for _, object := range c.objects(t) {
		if object.GetKind() == "WorkloadGuard" {
			found.addLeaves("guard "+object.GetName()+" spec", object.Object["spec"])
			found.addLeaves("guard "+object.GetName()+" status", object.Object["status"])
		}
	}
	return found.except(notStored)
}

// change is what the history has stored of one.
type change struct {
	Time, Function, Verb, Subresource, Reason, Trigger string
	Object                                             kube.Ref
	Fields                                             []string
	Held                                               bool
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func (r recording) lostContents(t *testing.T, c *cluster, now facts) facts {
	return withoutCorrections(factsIn(c.renames.Replace(r.read(t, contentsFile))).without(now))
}

// assertContents requires all that the release showed, but for the facts that match a pattern.
func (r recording) assertContents(t *testing.T, c *cluster, p program, moved ...string) {
	t.Helper()
	now := c.contents(t, p)
	lost := r.lostContents(t, c, now)
	for _, pattern := range moved {
		lost = lost.except(pattern)
	}
	assertKept(t, lost, now)
}

// disturbances sweeps with each function, as its installed pod would, and lists
// each failure and each needless write. A fingerprint, a clock or a budget that
// no longer opens causes one.
func (c *cluster) disturbances(t *testing.T, p program, services ...string) (found facts) {
	before := c.versions(t)
	for _, name := range services {
		if got := ping().send(t, c.serve(t, p, name)); got.status >= http.StatusMultipleChoices {
			found.add("%s answered %d: %s", name, got.status, got.body)
		}
	}
	after := c.versions(t)
	for _, changed := range slices.Concat(before.without(after), after.without(before)) {
		found.add("written: %s", changed)
	}
	return found
}

func (c *cluster) versions(t *testing.T) (found facts) {
	for _, object := range c.objects(t) {
		if !isRecord(object) && object.GetNamespace() != unfinished {
			found.add("%s %s at %s", object.GetKind(), object.GetName(), object.GetResourceVersion())
		}
	}
	found.add("EC2 with %s", c.ec2.Snapshot())
	return found
}

// requireSourceWorks requires that the installed source wakes each function, and
// that it sends the timer and the changes of one that it knows only by its declaration.
func (c *cluster) requireSourceWorks(t *testing.T, p program) {
	var sent sync.Map
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		function := r.Header.Get("Ce-Lullfunction")
		sent.Store(function, true)
		sent.Store(function+" timer "+r.Header.Get("Ce-Lulltimer"), true)
		sent.Store(function+" about "+r.Header.Get("Ce-Name"), true)
		w.WriteHeader(http.StatusAccepted)
	}))
	defer broker.Close()
	await := func(event string) {
		rig.Eventually(t, "the source sends "+event, func() bool {
			_, found := sent.Load(event)
			return found
		})
	}
	source := c.asPod(t, p, "ContainerSource", "lull-source", "K_SINK="+broker.URL).Start("source")
	defer source.End()
	for _, name := range c.services() {
		await(name)
	}
	if p.site != "" {
		await(site + " timer true")
		c.patch(t, sites, unfinished, contestedSite, `{"spec":{"image":"web:2"}}`)
		await(site + " about " + contestedSite)
	}
}

// checkCluster upgrades an install in each order: the programs first, or the manifests.
func (b baseline) checkCluster(t *testing.T) {
	p := current(t)
	if _, err := os.Stat(b.path(programsFolder, "cmd", site)); err == nil {
		p = b.withSite(t, p)
	}
	t.Run("under the release's manifests", func(t *testing.T) {
		c := newCluster(t)
		c.install(t, read(t, b.path(manifestsFile)))
		r := b.asOfNow(t)
		r.restore(t, c)
		t.Run("records that no longer open are caught", func(t *testing.T) { r.checkLossIsCaught(t, c, p) })
		r.checkStored(t, c, p)
		t.Run("a needless write is caught", func(t *testing.T) {
			// To the function, this is how a new way to compute the fingerprint would look.
			c.patch(t, kube.Pods.Kind, "default", flowPod, `{"metadata":{"annotations":{"lull.dev/fingerprint":"other"}}}`)
			assertCaught(t, c.disturbances(t, p, "flowconfig"), `written: Pod `+flowPod)
		})
	})
	t.Run("under the new manifests", func(t *testing.T) {
		c := newCluster(t)
		c.install(t, read(t, b.path(manifestsFile)))
		r := b.asOfNow(t)
		r.restore(t, c)
		c.install(t, b.manifestsOf(t, p))
		r.checkStored(t, c, p)
		// The release's records return, but not the debt for a sweep that the new revision has made.
		lease, err := kube.Leases.Get(t.Context(), c.Client(), rig.Namespace, "lull-podstatus")
		require.NoError(t, err)
		swept := lease.Annotations["lull.dev/swept-by"]
		c.putRecords(t, r.objects(t))
		c.patch(t, kube.Leases.Kind, rig.Namespace, "lull-podstatus", fmt.Sprintf(`{"metadata":{"annotations":{"lull.dev/swept-by":%q}}}`, swept))
		t.Run("exit codes, output and HTTP", func(t *testing.T) { b.checkAnswers(t, c) })
	})
}

// checkStored looks at the contents before and after the functions write, since
// a migration may happen at either time.
func (r recording) checkStored(t *testing.T, c *cluster, p program) {
	r.assertContents(t, c, p)
	c.requireSourceWorks(t, p)
	if p.site != "" {
		url := c.serve(t, p, site)
		c.checkBrake(t, url, r.restored)
		r.assertContents(t, c, p, movedByAWrite)
		c.checkTimer(t, url)
	}
	assert.Empty(t, c.disturbances(t, p, c.services()...))
	if p.site != "" {
		c.checkOwnedFields(t, c.serve(t, p, site))
	}
	r.assertContents(t, c, p, movedByAWrite, movedByASweep)

	exported, err := apply.Parse([]byte(read(t, r.path(guardFile))))
	require.NoError(t, err)
	_, err = c.Applier.DryRun(t.Context(), exported[0])
	require.NoError(t, err, "the guard that the release printed")
}

// checkLossIsCaught gives the records a version that no program reads, and then puts them back.
func (r recording) checkLossIsCaught(t *testing.T, c *cluster, p program) {
	objects := r.objects(t)
	for _, object := range objects {
		require.NoError(t, object.UnmarshalJSON([]byte(strings.ReplaceAll(indented(t, object), `{\"version\":1,`, `{\"version\":0,`))))
	}
	c.putRecords(t, objects)
	lost := r.lostContents(t, c, c.contents(t, p))
	assertCaught(t, lost, `flowconfig\]\.lastChange`)
	if p.site != "" {
		assertCaught(t, lost, `^history .*"Held":true`)
		assertCaught(t, lost, `workloadguard\]\.nextTimer`)
		assertCaught(t, lost, `site\]\.problems\[WriteRefused\]`)
	}
	c.putRecords(t, r.objects(t))
}
