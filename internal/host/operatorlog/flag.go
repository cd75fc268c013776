package operatorlog

import (
	"bufio"
	"bytes"
	"os"
	"strconv"
	"strings"
)

const (
	// reportLevel is the verbosity at which controller-runtime logs each reconcile.
	reportLevel = 5
	// ReportFlag asks for that level.
	ReportFlag = "--" + FlagName + "=5"
	// FlagName is in the error of an operator that refuses the flag, whichever library parses its arguments.
	FlagName = "zap-log-level"

	// flagHelp is the flag's help, which is linked only into a binary that defines the flag.
	flagHelp = "Zap Level to configure the verbosity of logging"
)

// HasReportFlag reports whether an executable seems to take [ReportFlag]. One that
// links the flag and does not parse it exits at once, and must be run without.
func HasReportFlag(executable string) bool {
	file, err := os.Open(executable)
	if err != nil {
		return false
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, 256<<10)
	for {
		window, err := reader.Peek(reader.Size())
		if found := bytes.Contains(window, []byte(flagHelp)); found || err != nil {
			return found
		}
		_, _ = reader.Discard(len(window) - len(flagHelp)) // Those bytes are in the buffer.
	}
}

// WouldLog reports whether an operator with these arguments would have written a line without [ReportFlag].
func WouldLog(args []string, line Line) bool {
	// zap writes text only in development mode, which also shows debug lines.
	level := 1
	if strings.HasPrefix(line.Text, "{") {
		level = 0
	}
	named := ""
	for i, arg := range args {
		switch name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "="); {
		case name == "zap-devel":
			level = 0
			if on, _ := strconv.ParseBool(value); on || !hasValue {
				level = 1
			}
		case name == FlagName && hasValue:
			named = value
		case name == FlagName && i+1 < len(args):
			named = args[i+1]
		}
	}
	switch named = strings.ToLower(named); named {
	case "debug":
		level = 1
	case "info":
		level = 0
	case "error", "panic":
		head := strings.ToLower(line.Text[:min(len(line.Text), 100)])
		return line.Level == 0 && !strings.Contains(head, "\tinfo\t") && !strings.Contains(head, `"level":"info"`)
	default:
		if number, err := strconv.Atoi(named); err == nil {
			level = number
		}
	}
	return line.Level <= level
}
