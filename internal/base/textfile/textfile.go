// Package textfile reads text as people save it: UTF-8 or UTF-16, with or
// without a byte order mark, and with any system's line ends.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read gives a file's text as UTF-8 with LF line ends. It refuses a file of
// more than limit bytes without reading the rest.
func Read(path string, limit int64) ([]byte, error) {
	file := os.Stdin
	if path != Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: the file is over %d MiB", path, limit>>20)
	}
	if data, err = Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Decode is Read for bytes in hand. It returns clean text without copying it.
func Decode(data []byte) (text []byte, err error) {
	// What we read starts with an ASCII character, so a zero byte gives away
	// UTF-16 that has no mark.
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("the text is neither UTF-8 nor UTF-16: save it as UTF-8")
	}
	const byteOrderMark = "\uFEFF"
	for _, lineEnd := range []string{"\r\r\n", "\r\n", "\r"} {
		if bytes.Contains(data, []byte(lineEnd)) {
			data = bytes.ReplaceAll(data, []byte(lineEnd), []byte("\n"))
		}
	}
	// Files joined with cat keep their marks at the start of a line.
	if !bytes.Contains(data, []byte("\n"+byteOrderMark)) {
		return bytes.TrimLeft(data, byteOrderMark), nil
	}
	for line := range bytes.Lines(data) {
		text = append(text, bytes.TrimLeft(line, byteOrderMark)...)
	}
	return text, nil
}
