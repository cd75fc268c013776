package replay_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/operate/replay"
)

func FuzzParse(f *testing.F) {
	const (
		ping = `{"specversion":"1.0","id":"1","source":"s","type":"dev.knative.sources.ping"}`
		add  = `{"specversion":"1.0","id":"1","source":"s","type":"dev.knative.apiserver.ref.add","data":{"kind":"Node","name":"n"}}`
	)
	// The number of events in each seed, so that a parser that refuses everything fails.
	seeds := map[string]int{
		"": 0, add[:40]: 0, "[" + add + ",null]": 0,
		ping + "\n" + add: 2, "[" + add + "," + ping + "]": 2,
		"---\nspecversion: '0.3'\nID: a\nsource: s\ntype: t\n": 1,
	}
	for seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		items, err := replay.Parse(text)
		if count, isSeed := seeds[string(text)]; isSeed {
			require.Len(t, items, count, err)
		}
		if err != nil {
			require.Empty(t, items, "a file is sent whole or not at all")
			return
		}
		require.NotEmpty(t, items)
		for _, item := range items {
			require.NoError(t, item.Event.Validate())
		}
	})
}
