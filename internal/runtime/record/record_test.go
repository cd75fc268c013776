package record

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
)

func TestStoredFormat(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	wanted := Record{
		LastSweep: at, Paused: "2026-01-02T03:04:05Z",
		Cursor:     &Cursor{Events: []string{"e1"}, Next: "m", Stop: "c", Lapped: true, Interrupted: []string{"k"}, Failed: []string{"~reap"}, Overflowed: true},
		LastChange: &LastChange{Time: at, Count: 3, First: "patch Pod shop/web", Held: true},
		Missed:     &Missed{Count: 7, Time: at},
	}
	golden, err := os.ReadFile("testdata/record-v1.json")
	require.NoError(t, err)
	var lease coordinationv1.Lease
	require.NoError(t, json.Unmarshal(golden, &lease))
	require.Equal(t, wanted, Decode(&lease))

	written, err := json.Marshal(wanted.onto(&coordinationv1.Lease{}))
	require.NoError(t, err)
	require.JSONEq(t, string(golden), string(written))
}

func TestALaterVersionReadsAsAbsent(t *testing.T) {
	require.Nil(t, decodeValue[*Missed](`{"version":2,"value":{"count":7}}`))
}
