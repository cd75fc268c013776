package ceheader_test

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/ceheader"
)

func FuzzAValueSurvivesAHeader(f *testing.F) {
	for _, seed := range []string{"", "n1", " a b ", `"a"`, `\"`, "%41%", "€😀", "a\r\nX: y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		header := http.Header{"Ce-Name": {value}, "Other": {"%41 é"}}
		ceheader.Encode(header)
		sent := header.Get("Ce-Name")
		require.False(t, strings.ContainsFunc(sent, func(r rune) bool { return r < ' ' || r > '~' }), sent)
		require.Equal(t, strings.TrimSpace(sent), sent)

		decoded, err := ceheader.Decode(header)
		if !utf8.ValidString(value) {
			require.ErrorContains(t, err, "not UTF-8")
			return
		}
		require.NoError(t, err)
		require.Equal(t, http.Header{"Ce-Name": {value}, "Other": {"%41 é"}}, decoded)
	})
}

func TestAnAttributeHasOneValue(t *testing.T) {
	_, err := ceheader.Decode(http.Header{"Ce-Lulldryrun": {"false", "true"}})
	require.ErrorContains(t, err, "more than one value")
	_, err = ceheader.Decode(http.Header{"Ce-Id": {"1", "1"}})
	require.NoError(t, err)
}
