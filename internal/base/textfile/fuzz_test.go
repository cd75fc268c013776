package textfile_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"lull.dev/lull/internal/base/textfile"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a: 1\r\n", "\uFEFFa\n\uFEFFb", "a\r\uFEFF\uFEFFb", "\xff\xfea\x00", "\x00a\x00", "\xc3"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := textfile.Decode(data)
		if err != nil {
			return
		}
		require.True(t, utf8.Valid(text) && !bytes.ContainsAny(text, "\r\x00"), "%q", text)
		again, err := textfile.Decode(text)
		require.NoError(t, err)
		require.Equal(t, string(text), string(again), "clean text must stay as it is")

		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
		require.NoError(t, err)
		again, err = textfile.Decode(wide)
		require.NoError(t, err)
		require.Equal(t, string(text), string(again), "as Windows saves it")
	})
}
