package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
)

// format is the value of -o. Empty is the command's own form.
type format string

// formatFlag reads -o. For a command that prints a table, it also takes wide.
type formatFlag struct {
	app     *App
	choices []string
}

func (f formatFlag) String() string { return string(f.app.output) }
func (f formatFlag) Type() string   { return strings.Join(f.choices, "|") }

func (f formatFlag) Set(value string) error {
	switch value = strings.ToLower(value); {
	case !slices.Contains(f.choices, value):
		return errors.New("use " + strings.Join(f.choices, " or "))
	case value == "wide":
		f.app.output, f.app.wide = "", true
	default:
		f.app.output = format(value)
	}
	return nil
}

// AddOutputFlag adds -o.
func (a *App) AddOutputFlag(cmd *cobra.Command) {
	a.addFormats(cmd, "print data in this format", "json", "yaml")
}

func (a *App) addTableOutputFlag(cmd *cobra.Command) {
	a.addFormats(cmd, "print data in this format, or with wide every column", "json", "yaml", "wide")
}

func (a *App) addFormats(cmd *cobra.Command, help string, choices ...string) {
	cmd.Flags().VarP(formatFlag{a, choices}, "output", "o", help)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", oneOf(choices...)))
}

// screen is where results go.
func (a *App) screen(cmd *cobra.Command) terminal.Screen {
	screen := terminal.Of(cmd.OutOrStdout())
	if a.wide {
		screen.Width = 0
	}
	return screen
}

// PrintData prints value as YAML if -o says so, and as JSON otherwise.
func (a *App) PrintData(cmd *cobra.Command, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	text := sender.ASCII(data) + "\n"
	if err == nil && a.output == "yaml" {
		data, err = yaml.JSONToYAML(data)
		text = string(data)
	}
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
	}
	return err
}

// PrintManifest prints value as JSON if -o says so, and as YAML otherwise.
func (a *App) PrintManifest(cmd *cobra.Command, value any) error {
	a.output = cmp.Or(a.output, "yaml")
	return a.PrintData(cmd, value)
}

// printDataOr prints value if -o was given, and the command's own form otherwise.
func (a *App) printDataOr(cmd *cobra.Command, value any, printText func() error) error {
	if a.output != "" {
		return a.PrintData(cmd, value)
	}
	return printText()
}

func (a *App) printReport(cmd *cobra.Command, done report.Report) error {
	return a.printDataOr(cmd, done, func() error { return done.WriteDiff(a.screen(cmd)) })
}

// conclude prints what was done, even if a part of it failed. After a failure it prints a
// summary only if the report says what is missing from it. With -o, the summary is on stderr.
func (a *App) conclude(cmd *cobra.Command, done report.Report, failed error) error {
	if failed != nil && len(done.Unseen) == 0 {
		return cmp.Or(a.printReport(cmd, done), failed)
	}
	if a.output == "" {
		return cmp.Or(done.Write(a.screen(cmd)), failed)
	}
	Progress(cmd, "%s", done.Summary())
	return cmp.Or(a.PrintData(cmd, done), failed)
}

// Progress prints a line on stderr, which keeps stdout for results.
func Progress(cmd *cobra.Command, format string, args ...any) {
	_ = terminal.Of(cmd.ErrOrStderr()).Say(terminal.Plain, redact.Line(fmt.Sprintf(format, args...))) // There is nowhere else to tell.
}

func progressOf(cmd *cobra.Command) func(format string, args ...any) {
	return func(format string, args ...any) { Progress(cmd, format, args...) }
}

// plainHandler logs as "message: value: value", for a person at a terminal.
type plainHandler struct {
	cmd   *cobra.Command
	level slog.Level
	attrs []slog.Attr
}

func (h plainHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }
func (h plainHandler) WithGroup(string) slog.Handler                    { return h }

func (h plainHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h plainHandler) Handle(_ context.Context, record slog.Record) error {
	var values []string
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		values = append(values, attr.Value.String())
	}
	Progress(h.cmd, "%s", strings.TrimSpace(record.Message+" "+strings.Join(values, ": ")))
	return nil
}

// Counted gives "1 change" or "2 changes".
func Counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
