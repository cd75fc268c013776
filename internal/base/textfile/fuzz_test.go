package textfile_test

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"lull.dev/lull/internal/base/textfile"
)

func TestWhatIsNotTextIsRefused(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-16 with no mark": "a\x00:\x00", "big-endian with no mark": "\x00a\x00:", "Latin-1": "caf\xe9", "Latin-1 after a mark": "\uFEFFcaf\xe9",
		"half a character": "\xff\xfea\x00b", "half a pair": "\xff\xfe\x00\xd8a\x00", "UTF-32": "\xff\xfe\x00\x00a\x00\x00\x00",
	} {
		_, err := textfile.Decode([]byte(data))
		require.ErrorContains(t, err, "not valid text", name)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "a: 1\r\n", "\uFEFFa\n\uFEFFb", "a\r\uFEFF\uFEFFb", "\xff\xfea\x00", "\x00a\x00", "\xc3"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := textfile.Decode(data)
		if err != nil {
			require.False(t, utf8.Valid(data) && bytes.IndexByte(data, 0) < 0, "UTF-8 text was refused: %q", data)
			return
		}
		require.True(t, utf8.Valid(text) && !bytes.ContainsAny(text, "\r\x00"), "%q", text)
		again, err := textfile.Decode(text)
		require.NoError(t, err)
		require.Equal(t, string(text), string(again), "clean text must stay as it is")

		if bytes.ContainsRune(text, utf8.RuneError) {
			return // In UTF-16 that is taken for damage.
		}
		windows := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
		wide, err := windows.Bytes(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
		require.NoError(t, err)
		again, err = textfile.Decode(wide)
		require.NoError(t, err)
		require.Equal(t, string(text), string(again), "as Windows saves it")
	})
}
