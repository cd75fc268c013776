package engine_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

func meantFor(revision string, hint sources.Hint) sources.Hint {
	hint.Quiet, hint.Revision = true, revision
	return hint
}

func (m *marker) receipts() []string {
	lease := rig.Get(m.World, kube.Leases, rig.Namespace, record.ReceiptsName("marker"))
	if lease == nil {
		return nil
	}
	return record.DecodeReceipts(lease)
}

func TestOnlyTheDeclaredRevisionPaysItsSweep(t *testing.T) {
	m := newMarker(t, "a")
	m.Revision, m.Mode = "old", kube.Plan
	require.Empty(t, m.Send(meantFor("new", rig.TimerPing())).Succeeded().Calls)
	m.Send(meantFor("new", rig.Ping())).Succeeded().WroteNothing()
	require.Equal(t, "old", m.Record().SweptBy)
	require.Empty(t, m.receipts())

	m.Revision, m.Mode = "new", kube.Apply
	m.Send(meantFor("new", rig.TimerPing())).Wrote("patch nodes a")
	require.Equal(t, "new", m.Record().SweptBy)
	require.Empty(t, m.Send(meantFor("new", rig.TimerPing())).Succeeded().Calls)

	t.Log("an event that strays to the old revision makes the sweep owed again")
	m.Revision, m.Mode = "old", kube.Plan
	m.Send(quiet("a")).Succeeded()
	require.Empty(t, m.Record().SweptBy)
}

func TestAProcessWithNoRevisionTakesTheSourcesWord(t *testing.T) {
	m := newMarker(t, "a")
	m.Send(meantFor("declared", rig.TimerPing())).Wrote("patch nodes a")
	require.Equal(t, "declared", m.Record().SweptBy)
}

func TestAReceiptMeansThatTheWorkIsDoneOrOwed(t *testing.T) {
	m := newMarker(t, "a", "broken")
	m.Revision = "r"
	m.failOn(isTrue(), "broken")
	done, failed := meantFor("r", quiet("a")), meantFor("r", quiet("broken"))
	m.Plan(done)
	require.Empty(t, m.receipts())
	m.Send(done).Succeeded()
	require.Equal(t, []string{done.ID}, m.receipts())

	m.Refuse(rig.Call{Verb: "patch", Resource: "leases", Name: record.Name("marker")}, http.StatusInternalServerError)
	m.Send(failed).Retryable()
	require.Equal(t, []string{done.ID}, m.receipts(), "the failure is not in the record")
	m.Heal()
	m.Send(failed).Retryable()
	require.Equal(t, []string{failed.ID}, m.receipts())

	impossible := meantFor("r", quiet("a/b"))
	m.Send(impossible).Final()
	require.Equal(t, []string{impossible.ID}, m.receipts(), "no further try could do better")
}
