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
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/rand"

	"lull.dev/lull/shared/function"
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
			Timers:   Timers{{Key: "n1", At: at.Add(time.Minute), By: at.Add(66 * time.Second)}},
			Problems: Problems{{Type: Refused, Key: "n1", Verb: kube.Patch, Object: pod, Cause: "forbidden", Since: at}},
			Brakes:   Brakes{{Object: pod, Full: at.Add(time.Minute)}},
			History: History{{
				Time: at, Trigger: "update Node n1", Verb: kube.Patch, APIVersion: "v1", Kind: "Pod", Subresource: "status",
				Objects: []string{"shop/web"}, More: 2, Fields: []string{"status.phase"}, Reason: "why", Held: true,
			}},
			Memo: json.RawMessage(`{"deleted":3}`),
			Lock: &Lock{Holder: "copy-1", Renewed: at},
		},
		"record-operator-v1.json": {Operator: &Operator{
			Revision: "0f3c", Asleep: true, StaysAwake: "why", Held: "it is paused", Wasted: map[string]int{"pods": 3},
			Watches: Watches{{
				Group: "apps", Version: "v1", Resource: "deployments", Kind: "Deployment", Namespaced: true,
				Namespace: "shop", Selector: "app=web", FieldSelector: "metadata.name=web", Seen: "7",
			}},
			Crashes: 2, LastCrash: Failure{Since: at, Cause: "killed"}, Successor: &Successor{Holder: "copy-2", Until: at}, PodIP: "10.0.0.7",
			Habits: Habits{Controllers: []string{"site"}, Rereaders: []string{"site"}, Reports: true, Elects: true, HasFlag: new(true), StartMillis: 400, ListenMillis: 300, TrustRewrites: 1, TrustRewriter: "copy-1"},
		}},
		"record-writers-v1.json": {Writers: Writers{{ID: "run-1", Until: at}}},
		"record-owed-v1.json": {
			SweptBy: "0f3c", Moves: 2,
			Timers: Timers{
				{Key: "n1", At: at, By: at, DelaySeconds: 5, Joined: 1, Held: true, Failure: Failure{Since: at, Cause: "down"}},
				{Key: LaterTimers, At: at, By: at},
			},
			Problems: Problems{{Type: Failed, Key: "n2", Cause: "never", Since: at}},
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
	require.Nil(t, decodeValue[Timers](`{"version":2,"value":[{"key":"a"}]}`))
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

func goldenLease(t *testing.T, file string) *coordinationv1.Lease {
	golden, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	var lease coordinationv1.Lease
	require.NoError(t, json.Unmarshal(golden, &lease))
	return &lease
}

// The annex is compared as it reads, since gzip's bytes may differ between releases of Go.
func TestStoredFormatOfTheOtherLeases(t *testing.T) {
	golden := decodeAnnex(goldenLease(t, "annex-v1.json"))
	require.Equal(t, Timers{{Key: "n1", At: at, By: at}}, golden.timers)
	require.Equal(t, History{{Time: at, Trigger: "timer", Reason: "why"}}, golden.history)
	written := decodeAnnex(golden.onto(&coordinationv1.Lease{}, "7"))
	require.Equal(t, golden.timers, written.timers)
	require.Equal(t, golden.history, written.history)

	receipts := goldenLease(t, "receipts-v1.json")
	require.Equal(t, []string{"e1", "e2"}, DecodeReceipts(receipts))
	require.Equal(t, receipts, receiptsOnto(&coordinationv1.Lease{}, []string{"e1", "e2"}))
}

func TestTheFullestRecordFitsInItsLeases(t *testing.T) {
	// Random text does not shrink.
	rand.Seed(1)
	long := func(i int) string { return fmt.Sprint(i, rand.String(312)) }
	rec := Record{Cursor: &Cursor{}, Memo: json.RawMessage(strings.Repeat("1", MaxMemoBytes))}
	var timers Timers
	for i := range 2 * maxTimers {
		timer := NewTimer(long(i), at, at.Add(time.Duration(i)*time.Second))
		timer.Failure = Failure{Since: at, Cause: long(i)}
		timers = append(timers, timer)
	}
	rec.Timers = rec.Timers.With(timers...)
	for i := range 200 {
		object := kube.Pods.Ref(long(i)[:63], long(i)[:253])
		rec.Brakes = rec.Brakes.With(at, Brake{Object: object, Full: at.Add(time.Minute)})
		rec.History, _ = rec.History.With(Entries(at, long(i), []kube.Change{{Object: object, Reason: long(i)}}))
		if i < MaxProblems {
			rec.Problems = append(rec.Problems, Problem{Key: long(i), Object: object, Cause: long(i) + long(i)[:90]})
		}
	}
	kept, rest := split(rec)
	for _, lease := range []*coordinationv1.Lease{kept.onto(&coordinationv1.Lease{}), rest.onto(&coordinationv1.Lease{}, "1")} {
		require.NoError(t, validation.ValidateAnnotationsSize(lease.Annotations))
	}
	whole := rest.join(kept)
	require.Equal(t, rec.History, whole.History)
	require.Contains(t, whole.History[len(whole.History)-1].Reason, "199", "the newest entries are kept")
	last := len(whole.Timers) - 1
	require.Equal(t, timers[:last], whole.Timers[:last])
	require.Equal(t, Timer{Key: function.AllKeys, At: timers[last].At, By: timers[last].By}, whole.Timers[last], "a sweep stands for the rest")
}

func TestThereIsRoomForFiveThousandUsualTimers(t *testing.T) {
	rand.Seed(1)
	var timers Timers
	for range 5000 {
		timers = append(timers, NewTimer("shop/backup-"+rand.String(6), at, at.Add(time.Duration(rand.Intn(86400))*time.Second)))
	}
	kept, rest := split(Record{Timers: Timers{}.With(timers...)})
	require.Zero(t, rest.join(kept).Timers.Of(function.AllKeys))
}

func TestEqualEntriesOutlastTheirMoveToTheAnnex(t *testing.T) {
	var kept Record
	var rest annex
	var all History
	for i := range 100 {
		entry := Entry{Time: at.Add(time.Duration(i/7) * time.Second), Trigger: "update Node n1", Reason: strings.Repeat("x", 200)}
		all, kept.History = append(all, entry), append(kept.History, entry)
		if kept.overflows() {
			kept, rest = split(rest.join(kept))
		}
		require.Equal(t, all, rest.join(kept).History)
	}
}

func TestAHeldChangeIsNewsAgainAfterOneThatWasMade(t *testing.T) {
	held, made := Entry{Time: at, Reason: "why", Held: true}, Entry{Time: at, Reason: "why"}
	history, grew := History{held}.With([]Entry{held})
	require.False(t, grew)
	history, _ = history.With([]Entry{made, held})
	require.Equal(t, History{made, held}, history)
}
