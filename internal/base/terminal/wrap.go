package terminal

import (
	"strings"
	"unicode/utf8"

	"lull.dev/lull/internal/base/program"
)

func length(text string) int { return utf8.RuneCountInString(text) }

// wrap keeps a line's columns: what follows its last wide gap is broken, and goes on beneath itself.
func (s Screen) wrap(line string) []string {
	if isPrompt := strings.HasPrefix(strings.TrimSpace(line), "$ "); s.Width == 0 || length(line) <= s.Width || isPrompt {
		return []string{line}
	}
	head, rest, indent := "", line, 2
	if gap := strings.LastIndex(line[:s.Width*3/5], "  "); gap >= 0 {
		rest = strings.TrimLeft(line[gap:], " ")
		head = strings.TrimSuffix(line, rest)
		indent = length(head)
	}
	prose, command := cutCommand(rest)
	words := strings.Fields(prose)
	if command != "" {
		words = append(words, command)
	}
	lines := fill(words, s.Width-indent)
	for i := range lines {
		lines[i], head = head+lines[i], strings.Repeat(" ", indent)
	}
	return lines
}

// cutCommand finds a command at the end of a message. It must stay on one line, or a paste would run half of it.
func cutCommand(text string) (prose, command string) {
	at := len(text)
	for _, lead := range []string{": ", " run "} {
		for _, name := range append([]string{"kubectl"}, program.Commands...) {
			if i := strings.Index(lead+text+" ", lead+name+" "); i >= 0 {
				at = min(at, i)
			}
		}
	}
	return text[:at], text[at:]
}

// fill gives at least one line. A word that is longer than width has a line to itself.
func fill(words []string, width int) []string {
	lines, used := []string{""}, 0
	for _, word := range words {
		switch last := len(lines) - 1; {
		case used == 0:
			lines[last], used = word, length(word)
		case used+1+length(word) <= width:
			lines[last], used = lines[last]+" "+word, used+1+length(word)
		default:
			lines, used = append(lines, word), length(word)
		}
	}
	return lines
}
