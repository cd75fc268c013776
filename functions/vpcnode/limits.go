package vpcnode

import (
	"cmp"
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"lull.dev/lull/internal/base/textfile"
)

//go:embed instance-limits.csv
var builtInLimits string

// limits is what an instance type can carry.
type limits struct {
	interfaces, addressesPerInterface, branches int
	// firstCardInterfaces is zero if it is no lower than interfaces.
	firstCardInterfaces int
	trunking            bool
	// With none of these, it is not known whether the type can hold prefixes.
	nitro, xen, bareMetal bool
}

// limitTable is keyed by instance type.
type limitTable map[string]limits

const typeColumn = "instance_type"

// requiredColumns are those that a new type needs.
var requiredColumns = []string{"max_interfaces", "ipv4_per_interface", "trunking_compatible", "branch_interfaces"}

// loadLimits is the built-in table with the user's rows laid over it.
func loadLimits(overrides string) (limitTable, error) {
	table := limitTable{}
	if err := table.read(builtInLimits); err != nil {
		return nil, fmt.Errorf("the built-in instance limits: %w", err)
	}
	if overrides != "" {
		if err := table.read(overrides); err != nil {
			return nil, fmt.Errorf("VPCNODE_INSTANCE_LIMITS: %w", err)
		}
	}
	return table, nil
}

// read takes CSV as spreadsheets save it. Any row that names the type column is
// a header for the rows below, so files can be joined.
func (t limitTable) read(text string) error {
	clean, err := textfile.Decode([]byte(text))
	if err != nil {
		return err
	}
	reader := csv.NewReader(strings.NewReader(string(clean)))
	reader.Comma, reader.Comment, reader.FieldsPerRecord = separatorOf(string(clean)), '#', -1
	reader.TrimLeadingSpace = reader.Comma != '\t'
	var header []string
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for i, cell := range row {
			row[i] = strings.ToLower(strings.TrimSpace(cell))
		}
		switch {
		case strings.Join(row, "") == "", strings.HasPrefix(row[0], "sep="):
		case slices.Contains(row, typeColumn):
			header = row
		case header == nil:
			return errors.New("give the CSV text itself, not a file's name, and start it with a header that has the column " + typeColumn)
		default:
			if err := t.addRow(header, row); err != nil {
				line, _ := reader.FieldPos(0)
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
	}
}

func separatorOf(text string) rune {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "#") && strings.Contains(strings.ToLower(line), typeColumn) {
			for _, separator := range ",;\t" {
				if strings.ContainsRune(line, separator) {
					return separator
				}
			}
		}
	}
	return ','
}

// addRow keeps a known type's figure wherever the row gives none.
func (t limitTable) addRow(header, row []string) error {
	cells := map[string]string{}
	for i, cell := range row {
		switch {
		case cell == "":
		case i >= len(header) || header[i] == "":
			return fmt.Errorf("%.40q is under no column", cell)
		default:
			cells[header[i]] = cell
		}
	}
	name := cells[typeColumn]
	if !madeOf(name, lowerCase+digits+".-") {
		return fmt.Errorf("%.40q is not an instance type, such as m5.large", name)
	}
	figures, known := t[name]
	for _, column := range header {
		if cell := cells[column]; cell != "" {
			if err := figures.set(column, cell); err != nil {
				return fmt.Errorf("%.40s of %s: %w", column, name, err)
			}
		}
	}
	for _, column := range requiredColumns {
		if !known && cells[column] == "" {
			return fmt.Errorf("%s is a new type, so it needs %s", name, column)
		}
	}
	if figures.trunking && figures.branches == 0 {
		return fmt.Errorf("%s is trunking_compatible, so it needs branch_interfaces above 0", name)
	}
	t[name] = figures
	return nil
}

func (l *limits) set(column, cell string) (err error) {
	switch column {
	case "max_interfaces":
		l.interfaces, err = parseCount(cell, 1)
	case "default_card_max_interfaces":
		l.firstCardInterfaces, err = parseCount(cell, 1)
	case "ipv4_per_interface":
		l.addressesPerInterface, err = parseCount(cell, 1)
	case "branch_interfaces":
		l.branches, err = parseCount(cell, 0)
	case "trunking_compatible":
		l.trunking, err = parseFlag(cell)
	case "bare_metal":
		l.bareMetal, err = parseFlag(cell)
	case "hypervisor":
		l.nitro, l.xen = cell == "nitro", cell == "xen"
	case typeColumn, "network_cards", "default_card_index":
	default:
		// Passing over a misspelt column would leave a wrong figure in force.
		err = errors.New("there is no such column")
	}
	return err
}

func parseCount(cell string, least int) (int, error) {
	const most = 10000
	count, err := strconv.Atoi(strings.TrimSuffix(cell, ".0"))
	if err != nil || count < least || count > most {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", cell, least, most)
	}
	return count, nil
}

func parseFlag(cell string) (bool, error) {
	switch cell {
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", cell)
}

// deviceIndexes is how many device indexes the first network card has.
func (l limits) deviceIndexes() int {
	return min(l.interfaces, cmp.Or(l.firstCardInterfaces, l.interfaces))
}
