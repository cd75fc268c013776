package command

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/base/terminal"
)

// printHelp is cobra's help, fitted to the terminal.
func printHelp(cmd *cobra.Command, _ []string) {
	screen := terminal.Of(cmd.OutOrStdout())
	about := strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short))
	// Cobra's own help for completion has several paragraphs, with commands in them.
	if !strings.Contains(about, "\n\n") {
		about = screen.Paragraph(about)
	}
	for line := range strings.Lines(about + "\n\n" + cmd.UsageString()) {
		_ = screen.Say(terminal.Plain, strings.TrimSuffix(line, "\n")) // Cobra has no way to report it.
	}
}
