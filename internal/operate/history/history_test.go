package history_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/operate/history"
	"lull.dev/lull/shared/kube"
)

func TestTheJSONOfAHistory(t *testing.T) {
	golden, err := os.ReadFile("testdata/history-v1.json")
	require.NoError(t, err)
	at := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	text, err := json.Marshal(history.History{
		Version: 1, Notes: []string{"sites: its history is full"},
		Changes: []history.Change{
			{
				Time: at, Function: "sites", Verb: kube.Patch, Object: kube.Pods.Ref("shop", "web"), Subresource: "status",
				Fields: []string{"status.phase"}, Reason: "it has ended", Trigger: "update Pod shop/web", Held: true, Now: history.Differs,
			},
			{Time: at, Function: "sites", Omitted: 7, Trigger: "sweep", Held: true, Now: history.Unknown},
			{Time: at, Function: "sites", Verb: kube.Delete, Object: kube.Nodes.Ref("", "n1"), Trigger: "timer", Held: true, Now: history.Settled},
		},
	})
	require.NoError(t, err)
	require.JSONEq(t, string(golden), string(text))
}
