// Package terminal fits text and tables to a terminal's width, and colours them.
// Output that goes to a file or a pipe is left whole and plain.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// leastWidth keeps a window that is tiny, or reports no size, from getting one word a line.
const leastWidth = 40

// Screen is where a command prints. With only Out set, it is plain and has no limit.
type Screen struct {
	Out io.Writer
	// Width is zero if lines may be of any length.
	Width  int
	Colour bool
}

// Of looks at what out is. NO_COLOR and TERM=dumb turn colour off.
func Of(out io.Writer) Screen {
	screen := Screen{Out: out}
	if !Is(out) {
		return screen
	}
	screen.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	if width, _, err := term.GetSize(int(out.(*os.File).Fd())); err == nil && width >= leastWidth {
		screen.Width = width
	}
	return screen
}

// Is reports whether a reader or a writer is a terminal.
func Is(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Style is an ANSI code. The zero Style is plain.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint colours text that is safe to print.
func (s Screen) Paint(style Style, text string) string {
	if !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Text is one line that is safe to print, as [Screen.Say] prints it.
func (s Screen) Text(style Style, line string) string {
	return s.Paint(style, strings.Join(s.wrap(line), "\n")) + "\n"
}

// Paragraph joins text's lines and breaks them again to fit. On a screen with no limit it leaves them.
func (s Screen) Paragraph(text string) string {
	if s.Width == 0 {
		return text
	}
	return strings.Join(fill(strings.Fields(text), s.Width), "\n")
}

// Say prints one line that is safe to print, and breaks it between words if it is too long.
func (s Screen) Say(style Style, line string) error {
	_, err := fmt.Fprint(s.Out, s.Text(style, line))
	return err
}
