package quiet

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	"lull.dev/lull/shared/kube"
	"lull.dev/lull/test/rig"
)

// A connection can break at any byte. That must never pass for a shorter list,
// or for the clean end of a watch in the middle of an event.
func TestATruncatedAnswerIsAnError(t *testing.T) {
	s := newScene(t, rig.Shared(t))
	api, err := connect(s.Config)
	require.NoError(t, err)
	of := selection{kind: kube.ConfigMaps.Kind, namespace: s.id}
	s.create(of.kind, "a", "data: {size: '1'}")
	s.create(of.kind, "b", "data: {size: '2'}")
	read := func(body io.ReadCloser, err error) []byte {
		require.NoError(t, err)
		defer body.Close()
		data, err := io.ReadAll(body)
		require.NoError(t, err)
		return data
	}

	for _, detail := range []detail{metadataOnly, allFields, verbatim} {
		as := form{kind: of.kind, detail: detail}
		var names []string
		visit := func(item encoded) error {
			object, err := as.decode(item)
			require.NoError(t, err)
			names = append(names, object.GetName())
			return nil
		}
		page := read(api.list(t.Context(), of, as, 10, ""))
		for size := range len(page) + 1 {
			names = nil
			if _, err := readPage(bytes.NewReader(page[:size]), visit); err == nil || size == len(page) {
				require.NoError(t, err)
				require.Equal(t, []string{"a", "b"}, names, "at %d of %d bytes", size, len(page))
			}
		}

		// With no version, a watch starts with an add for each object.
		events := read(api.watch(t.Context(), of, as, "", time.Second))
		if detail == verbatim {
			events = bytes.ReplaceAll(events, []byte("\n"), nil) // Either side of one is the same end.
		}
		cleanEnds := map[int]int{}
		for size := range len(events) + 1 {
			names = nil
			if readWatch(bytes.NewReader(events[:size]), func(_ watch.EventType, item encoded) error { return visit(item) }) == nil {
				cleanEnds[len(names)]++
			}
		}
		require.Subset(t, names, []string{"a", "b"})
		require.Len(t, cleanEnds, len(names)+1)
		for count, ends := range cleanEnds {
			require.Equal(t, 1, ends, "after %d events", count)
		}
	}
}

func TestAnAnswerFromSomethingElseIsAnError(t *testing.T) {
	const page = "<html>Sign in to continue</html>"
	_, err := readPage(bytes.NewBufferString(page), nil)
	require.Error(t, err)
	require.ErrorIs(t, readWatch(bytes.NewBufferString(page), nil), errUnreadable)
}
