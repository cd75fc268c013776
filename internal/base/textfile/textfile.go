// Package textfile reads text as people save it: UTF-8, with or without a byte
// order mark, or UTF-16 with one, and with any system's line ends.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read gives a file's text as UTF-8 with LF line ends. It refuses a file of
// more than limit bytes without reading the rest.
func Read(path string, limit int64) ([]byte, error) {
	file := os.Stdin
	if path != Stdin {
		var err error
		file, err = os.Open(path)
		if err != nil {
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
	data, err = Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Decode is Read for bytes in hand.
func Decode(saved []byte) (text []byte, err error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	// The UTF-16 decoder reports no error, and puts this rune in its place.
	damaged := !utf8.Valid(saved) && bytes.ContainsRune(data, utf8.RuneError)
	if err != nil || damaged || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not valid text, being neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8")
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
