package record

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"

	"lull.dev/lull/shared/kube"
)

var at = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func TestStoredFormat(t *testing.T) {
	pod := kube.Pods.Ref("shop", "web")
	for file, wanted := range map[string]Record{
		"record-v1.json": {
			LastSweep: at, Paused: "2026-01-02T03:04:05Z",
			Cursor: &Cursor{
				Events: []string{"e1"}, Next: "m", Stop: "c", Lapped: true,
				Interrupted: []string{"k"}, Failed: []string{"~reap"}, Overflowed: true,
			},
			LastChange: &LastChange{Time: at, Count: 3, First: "patch Pod shop/web", Held: true},
			Missed:     &Missed{Count: 7, Time: at},
		},
		"record-timers-v1.json": {
			Timers:   Timers{NewTimer("n1", at, at.Add(time.Minute))},
			Problems: Problems{{Type: Refused, Key: "n1", Verb: kube.Patch, Object: pod, Cause: "forbidden", Since: at}},
			Brakes:   Brakes{{Object: pod, Full: at.Add(time.Minute)}},
			History: History{{
				Time: at, Trigger: "update Node n1", Verb: kube.Patch, APIVersion: "v1", Kind: "Pod", Subresource: "status",
				Objects: []string{"shop/web"}, More: 2, Fields: []string{"status.phase"}, Reason: "why", Held: true,
			}},
			Memo: json.RawMessage(`{"deleted":3}`),
			Lock: &Lock{Holder: "copy-1", Renewed: at},
		},
	} {
		t.Run(file, func(t *testing.T) {
			golden, err := os.ReadFile("testdata/" + file)
			require.NoError(t, err)
			var lease coordinationv1.Lease
			require.NoError(t, json.Unmarshal(golden, &lease))
			require.Equal(t, wanted, Decode(&lease))

			written, err := json.Marshal(wanted.onto(&coordinationv1.Lease{}))
			require.NoError(t, err)
			require.JSONEq(t, string(golden), string(written))
		})
	}
}

func TestALaterVersionReadsAsAbsent(t *testing.T) {
	require.Nil(t, decodeValue[*Missed](`{"version":2,"value":{"count":7}}`))
	require.Nil(t, DecodeTimers(`{"version":2,"value":[{"key":"a"}]}`))
}

func TestHistoryHoldsNoValueAndCountsEveryChange(t *testing.T) {
	var changes []kube.Change
	for i := range 3000 {
		changes = append(changes, kube.Change{
			Verb: kube.Patch, Object: kube.Pods.Ref("shop", fmt.Sprint("web-", i)), Reason: fmt.Sprintf("node %d has password=swordfish", i/30),
			Fields: []kube.Field{kube.TextField("data.key", "old-value", "new-value")},
		})
	}
	entries := Entries(at, "sweep", changes)
	counted := 0
	for _, entry := range entries {
		counted += len(entry.Objects) + entry.More
	}
	require.Equal(t, len(changes), counted)
	require.NotRegexp(t, "swordfish|old-value|new-value", encodeValue(entries, true))
}

func TestTheFullestRecordFitsInALease(t *testing.T) {
	long := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 312)) }
	rec := Record{Cursor: &Cursor{}, Memo: json.RawMessage(strings.Repeat("1", MaxMemoBytes))}
	for i := range 500 {
		object := kube.Pods.Ref(long(i)[:63], long(i)[:253])
		rec.Timers = rec.Timers.With(NewTimer(long(i), at, at.Add(time.Hour)))
		rec.Brakes = rec.Brakes.With(at, Brake{Object: object, Full: at.Add(time.Minute)})
		rec.History, _ = rec.History.With(Entries(at, long(i), []kube.Change{{Object: object, Reason: long(i)}}))
		if i < MaxProblems {
			rec.Problems = append(rec.Problems, Problem{Key: long(i), Object: object, Cause: long(i) + long(i)[:90]})
		}
		if i < 116 {
			rec.Cursor.Failed = append(rec.Cursor.Failed, long(i))
		}
	}
	require.Contains(t, rec.History[len(rec.History)-1].Reason, "499", "the newest entries are kept")
	size := 0
	for _, text := range rec.onto(&coordinationv1.Lease{}).Annotations {
		size += len(text)
	}
	require.Less(t, size, 256<<10, "the API server's limit on annotations")
}
