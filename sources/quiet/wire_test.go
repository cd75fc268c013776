package quiet_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources/quiet"
)

// A connection can break at any byte. That must never pass for a shorter list,
// or for the clean end of a watch in the middle of an event.
func TestATruncatedAnswerIsAnError(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	kind, all := kube.ConfigMaps.Kind, []string{"a", "b"}
	for _, name := range all {
		s.create(kind, name, "data: {size: '1'}")
	}
	readers, err := quiet.Readers(s.Config, kind, s.id)
	require.NoError(t, err)
	read := func(body io.ReadCloser, err error) []byte {
		require.NoError(t, err)
		defer body.Close()
		data, err := io.ReadAll(body)
		require.NoError(t, err)
		if data[0] == '{' {
			return bytes.ReplaceAll(data, []byte("\n"), nil) // Either side of one is the same end.
		}
		return data
	}

	for _, reader := range readers {
		page := read(reader.List(t.Context()))
		for size := range len(page) + 1 {
			if names, err := reader.NamesInPage(page[:size]); err == nil || size == len(page) {
				require.NoError(t, err)
				require.Equal(t, all, names, "at %d of %d bytes", size, len(page))
			}
		}

		events := read(reader.Watch(t.Context()))
		names, err := reader.NamesInWatch(events)
		require.NoError(t, err)
		require.Subset(t, names, all)
		cleanEnds := 0
		for size := range len(events) {
			if _, err := reader.NamesInWatch(events[:size]); err == nil {
				cleanEnds++
			}
		}
		require.Equal(t, len(names), cleanEnds, "one before each event")
	}
}
