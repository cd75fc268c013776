package command

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/operate/replay"
	"lull.dev/lull/internal/runtime/deadletter"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

type replayCommand struct {
	*App
	filter     replay.Filter
	to         target
	list, drop bool

	site       *installed.Site
	items      []replay.Item
	overflowed int
}

func (a *App) replayCommand() *cobra.Command {
	r := &replayCommand{App: a}
	cmd := &cobra.Command{
		Use:   "replay [FILE...]",
		Short: "Run dead letters or saved events again",
		Long: `Run the cluster's dead letters again, or the events in files: one event, JSON Lines or a batch, and - for standard input.
They run in this process, with the installed functions' settings and modes, unless --url names a function.
A dead letter is removed only after a success.`,
		Example: "  lull replay --list\n  lull replay --function podstatus\n  lull replay events.jsonl --url http://127.0.0.1:8080/podstatus",
		RunE:    r.run,
	}
	cmd.Flags().BoolVar(&r.list, "list", false, "list the events, and run none")
	cmd.Flags().BoolVar(&r.drop, "drop", false, "remove the dead letters, and run none")
	cmd.Flags().StringVar(&r.filter.Function, "function", "", "only this function's events")
	cmd.Flags().StringVar(&r.filter.Kind, "kind", "", "only events about this kind, or sweep")
	cmd.Flags().StringVar(&r.filter.Name, "name", "", "only events about this name or namespace/name")
	r.to.addFlags(cmd)
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.AddOutputFlag(cmd)
	cmd.ValidArgsFunction = nil
	cmd.MarkFlagsMutuallyExclusive("list", "drop", "curl")
	cmd.MarkFlagsMutuallyExclusive("drop", "dry-run")
	return cmd
}

func (r *replayCommand) run(cmd *cobra.Command, files []string) error {
	if r.drop && len(files) > 0 {
		return errors.New("--drop is for dead letters, not files")
	}
	if err := r.gather(cmd, files); err != nil {
		return err
	}
	switch {
	case r.list && r.output != "":
		return r.printItems(cmd, len(files) > 0)
	case len(r.items) == 0 && r.overflowed == 0:
		Progress(cmd, "Nothing to replay.")
		return nil
	case r.list:
		if r.overflowed > 0 {
			defer Progress(cmd, "%s found the store full.", Counted(r.overflowed, "more failure"))
		}
		return replay.WriteTable(cmd.OutOrStdout(), r.items, time.Now())
	case r.drop:
		return r.dropLetters(cmd)
	case r.to.curl:
		return r.printCommands(cmd)
	}
	return r.replay(cmd)
}

func (r *replayCommand) gather(cmd *cobra.Command, files []string) (err error) {
	if r.filter.Function, err = r.oneFunction(r.filter.Function); err != nil {
		return err
	}
	if r.items, err = replay.ReadFiles(files); err != nil {
		return err
	}
	if len(files) == 0 || r.to.url == "" && !r.list && !r.to.curl {
		if r.site, err = r.App.site(cmd, []string{r.filter.Function}); err != nil {
			return err
		}
	}
	if len(files) == 0 {
		contents, err := r.site.DeadLetters().Read(cmd.Context())
		if err != nil {
			return err
		}
		r.items, r.overflowed = replay.Letters(contents.Letters), contents.Overflowed
	}
	r.items = r.filter.Apply(r.items)
	return nil
}

func (r *replayCommand) letters() []deadletter.Letter {
	letters := []deadletter.Letter{}
	for _, item := range r.items {
		letters = append(letters, *item.Letter)
	}
	return letters
}

func (r *replayCommand) dropLetters(cmd *cobra.Command) error {
	if err := r.site.DeadLetters().Remove(cmd.Context(), r.letters()...); err != nil {
		return err
	}
	Progress(cmd, "Dropped %s.", Counted(len(r.items), "dead letter"))
	return nil
}

func (r *replayCommand) printItems(cmd *cobra.Command, fromFiles bool) error {
	if fromFiles {
		return r.PrintData(cmd, replay.Events(r.items))
	}
	return r.PrintData(cmd, deadletter.Contents{Letters: r.letters(), Overflowed: r.overflowed})
}

func (r *replayCommand) printCommands(cmd *cobra.Command) error {
	to, err := r.to.sender()
	if err != nil {
		return err
	}
	for _, item := range r.items {
		r.to.stamp(&item.Event)
		command, err := to.Curl(item.Event, r.to.tokenFile)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), command)
	}
	return nil
}

func (r *replayCommand) replay(cmd *cobra.Command) error {
	run := &replay.Replay{DryRun: r.to.dryRun, Site: r.site, Done: report.Of(nil), Progress: func(format string, args ...any) { Progress(cmd, format, args...) }}
	here := r.to.url == ""
	if here {
		set, err := r.site.Engines()
		if err != nil {
			return err
		}
		run.Run, run.DryRun = replay.Here(set), run.DryRun || r.site.Mode == kube.Plan
	} else {
		to, err := r.to.sender()
		if err != nil {
			return err
		}
		run.Run = replay.At(to)
	}
	failed := run.All(cmd.Context(), r.items)
	if r.overflowed > 0 && here && r.filter == (replay.Filter{}) {
		failed = cmp.Or(run.MakeUpForOverflow(cmd.Context(), r.overflowed), failed)
	} else if r.overflowed > 0 {
		Progress(cmd, "%s found the store full: lull replay with no filter and no --url sweeps for them", Counted(r.overflowed, "more failure"))
	}
	return cmp.Or(r.printReport(cmd, run.Done), failed)
}
