package terminal

import (
	"io"
	"slices"
	"strings"
)

const gap = 3

// Column is one column of a [Table].
type Column struct {
	Name string
	// Spare columns are left out of a table that is too wide, the last one first.
	Spare bool
}

// Row has a cell for each column, which must be safe to print.
type Row struct {
	Cells []string
	Style Style
}

// Table is rows under a heading.
type Table struct {
	Columns []Column
	Rows    []Row
}

// Add appends a row.
func (t *Table) Add(style Style, cells ...string) { t.Rows = append(t.Rows, Row{cells, style}) }

// layout is a column as it will be printed.
type layout struct {
	Column
	index int
	// longestWord is the least width at which no word is cut.
	width, longestWord int
}

// Table prints t. To fit the screen it leaves out spare columns, then breaks cells between words, and only then cuts words.
func (s Screen) Table(t Table) error {
	heading := Row{Style: Bold}
	for _, column := range t.Columns {
		heading.Cells = append(heading.Cells, column.Name)
	}
	rows := append([]Row{heading}, t.Rows...)
	columns := s.fit(measure(t.Columns, rows))
	var text strings.Builder
	for _, row := range rows {
		for _, line := range linesOf(row, columns) {
			text.WriteString(s.Paint(row.Style, line) + "\n")
		}
	}
	_, err := io.WriteString(s.Out, text.String())
	return err
}

func measure(columns []Column, rows []Row) []*layout {
	var measured []*layout
	for i, column := range columns {
		l := &layout{Column: column, index: i}
		for _, row := range rows {
			l.width = max(l.width, length(row.Cells[i]))
			for word := range strings.FieldsSeq(row.Cells[i]) {
				l.longestWord = max(l.longestWord, length(word))
			}
		}
		measured = append(measured, l)
	}
	return measured
}

func (s Screen) fit(columns []*layout) []*layout {
	overflows := func() bool {
		total := gap * (len(columns) - 1)
		for _, column := range columns {
			total += column.width
		}
		return s.Width > 0 && total > s.Width
	}
	for i := len(columns) - 1; i >= 0 && overflows(); i-- {
		if columns[i].Spare {
			columns = slices.Delete(columns, i, i+1)
		}
	}
	for overflows() {
		candidates := slices.DeleteFunc(slices.Clone(columns), func(c *layout) bool { return c.width <= c.longestWord })
		if len(candidates) == 0 {
			candidates = columns
		}
		widest := slices.MaxFunc(candidates, func(a, b *layout) int { return a.width - b.width })
		if widest.width <= 1 {
			break
		}
		widest.width--
	}
	return columns
}

func linesOf(row Row, columns []*layout) []string {
	cells, height := make([][]string, len(columns)), 1
	for i, column := range columns {
		cells[i] = []string{row.Cells[column.index]}
		if length(cells[i][0]) > column.width {
			cells[i] = fill(strings.Fields(cells[i][0]), column.width)
		}
		height = max(height, len(cells[i]))
	}
	lines := make([]string, height)
	for n := range lines {
		var line strings.Builder
		for i, column := range columns {
			part := ""
			if n < len(cells[i]) {
				part = cut(cells[i][n], column.width)
			}
			line.WriteString(part + strings.Repeat(" ", column.width-length(part)+gap))
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func cut(word string, width int) string {
	if length(word) <= width {
		return word
	}
	return string([]rune(word)[:width-1]) + "…"
}
