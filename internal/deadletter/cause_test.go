package deadletter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/sources"
)

func TestEveryLetterHasACause(t *testing.T) {
	hint := sources.Hint{ID: "e1", Function: "podstatus", Sweep: true}
	for wanted, extensions := range map[string]map[string]string{
		"nodes is forbidden": {"knativeerrorcode": "503", "knativeerrordata": "bm9kZXMgaXMgZm9yYmlkZGVuCg=="},
		"in plain text":      {"knativeerrorcode": "503", "knativeerrordata": "in plain text"},
		"the Broker gave no cause; the function may have been unreachable": nil,
	} {
		e := hint.Event("test")
		for name, value := range extensions {
			e.SetExtension(name, value)
		}
		letter, err := letterOf(&e, hint, nil, time.Time{})
		require.NoError(t, err)
		require.Equal(t, wanted, letter.Cause)
	}
}
