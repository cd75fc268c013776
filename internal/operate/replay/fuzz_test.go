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
	for _, seed := range []string{"", ping + "\n" + add, "[" + add + ",null]", add[:40], "---\nspecversion: '0.3'\nID: a\nsource: s\ntype: t\ndata_base64: e30=\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		items, err := replay.Parse(text)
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
