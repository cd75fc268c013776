package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/redact"
	"lull.dev/lull/internal/report"
	"lull.dev/lull/internal/sender"
)

// format is the value of -o. Empty is the command's own form.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "json|yaml" }

func (f *format) Set(value string) error {
	if *f = format(strings.ToLower(value)); *f != "json" && *f != "yaml" {
		return errors.New("use json or yaml")
	}
	return nil
}

func (a *app) addOutputFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(&a.output, "output", "o", "print data in this format")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp)))
}

// printData prints value as YAML if -o says so, and as JSON otherwise.
func (a *app) printData(cmd *cobra.Command, value any) error {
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

func (a *app) printReport(cmd *cobra.Command, done report.Report) error {
	if a.output != "" {
		return a.printData(cmd, done)
	}
	file, isFile := cmd.OutOrStdout().(*os.File)
	colour := isFile && term.IsTerminal(int(file.Fd())) && a.environment["NO_COLOR"] == "" && a.environment["TERM"] != "dumb"
	return done.WriteDiff(cmd.OutOrStdout(), colour)
}

// conclude prints what was done, even if a part of it failed, and sums it up
// only if none did.
func (a *app) conclude(cmd *cobra.Command, done report.Report, failed error) error {
	err := cmp.Or(a.printReport(cmd, done), failed)
	if err == nil {
		progress(cmd, "%s", done.Summary())
	}
	return err
}

// progress prints a line on stderr, which keeps stdout for results.
func progress(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), redact.Line(fmt.Sprintf(format, args...)))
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
	progress(h.cmd, "%s %s", record.Message, strings.Join(values, ": "))
	return nil
}

// counted gives "1 change" or "2 changes".
func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
