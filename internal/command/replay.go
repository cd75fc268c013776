package command

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/operate/replay"
	"lull.dev/lull/internal/runtime/deadletter"
)

type replayCommand struct {
	*App
	filter     replay.Filter
	send       sendFlags
	list, drop bool
}

func (a *App) replayCommand() *cobra.Command {
	r := &replayCommand{App: a}
	cmd := &cobra.Command{
		Use:   "replay [FILE...]",
		Short: "Run dead letters or saved events again",
		Long: `Run the cluster's dead letters again, or the events in files, with - for standard input.
A file may hold ` + replay.Forms + `.
They run in this process, with the installed functions' accounts, settings and modes, unless --url names a function.
Another program's function is woken for one sweep in their place, through the quiet source.
A dead letter is removed only after a success. With -f, other files' letters are left alone.`,
		Example: a.examples("replay --list", "replay --function "+a.example(), "replay events.jsonl --url http://127.0.0.1:8080/"+a.example()),
		RunE:    r.run,
	}
	cmd.Flags().BoolVar(&r.list, "list", false, "list the events, and run none")
	cmd.Flags().BoolVar(&r.drop, "drop", false, "remove the dead letters, and run none")
	cmd.Flags().StringVar(&r.filter.Function, "function", "", "only this function's events")
	cmd.Flags().StringVar(&r.filter.Kind, "kind", "", "only events about this kind, or sweep")
	cmd.Flags().StringVar(&r.filter.Name, "name", "", "only events about this name or namespace/name")
	r.send.add(cmd)
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.addTableOutputFlag(cmd)
	cmd.ValidArgsFunction = nil
	cmd.MarkFlagsMutuallyExclusive("list", "drop", "curl")
	cmd.MarkFlagsMutuallyExclusive("drop", "dry-run")
	return cmd
}

func (r *replayCommand) run(cmd *cobra.Command, files []string) (err error) {
	if r.drop && len(files) > 0 {
		return errors.New("--drop is for dead letters, not files")
	}
	if r.drop {
		if err := requireValues(cmd, "function", "kind", "name"); err != nil {
			return err
		}
	}
	r.filter.Function, err = inputs.OneFunction(r.filter.Function)
	if err != nil {
		return err
	}
	batch, in, err := r.gather(cmd, files)
	switch {
	case err != nil:
		return err
	case r.list && r.output != "" && len(files) > 0:
		return r.PrintData(cmd, replay.Events(batch.Items))
	case r.list && r.output != "":
		return r.PrintData(cmd, deadletter.Contents{Letters: batch.Letters(), Overflowed: batch.Overflowed})
	case len(batch.Items) == 0 && batch.Overflowed == 0:
		Progress(cmd, "Nothing to replay.")
		return nil
	case r.list:
		return r.printBatch(cmd, batch)
	case r.drop:
		return dropLetters(cmd, in, batch)
	case r.send.curl:
		return printCurl(cmd, r.send.Destination, batch.Items...)
	}
	return r.replay(cmd, in, batch)
}

// gather reaches the cluster only if the events come from it, or run here.
func (r *replayCommand) gather(cmd *cobra.Command, files []string) (replay.Batch, *installed.Installation, error) {
	given, err := r.inputsFor(&r.send, r.filter.Function, r.namespace)
	if err != nil {
		return replay.Batch{}, nil, err
	}
	batch, err := interruptibly(cmd.Context(), func() (replay.Batch, error) { return replay.FromFiles(files, r.filter) })
	runsHere := r.send.URL == "" && !r.list && !r.send.curl
	if err != nil || (len(files) > 0 && !runsHere) {
		return batch, nil, err
	}
	given.ModeOptional = r.list
	in, err := given.Installation(cmd.Context(), []string{r.filter.Function})
	if err == nil {
		r.send.Operators = in.OperatorNamespaces()
	}
	if err == nil && in.File != nil {
		reportSkipped(cmd, in.File)
	}
	if err == nil && len(files) == 0 {
		batch, err = replay.FromStore(cmd.Context(), in, r.filter)
	}
	return batch, in, err
}

func (r *replayCommand) printBatch(cmd *cobra.Command, batch replay.Batch) error {
	err := replay.WriteTable(r.screen(cmd), batch.Items, time.Now())
	if batch.Overflowed > 0 {
		Progress(cmd, "%s found the store full.", Counted(batch.Overflowed, "more failure"))
	}
	return err
}

func dropLetters(cmd *cobra.Command, in *installed.Installation, batch replay.Batch) error {
	if err := in.DeadLetters().Remove(cmd.Context(), batch.Letters()...); err != nil {
		return err
	}
	Progress(cmd, "Dropped %s.", Counted(len(batch.Items), "dead letter"))
	return nil
}

func (r *replayCommand) replay(cmd *cobra.Command, in *installed.Installation, batch replay.Batch) (err error) {
	run := &replay.Replay{Installation: in, DryRun: r.send.DryRun, Progress: progressOf(cmd)}
	if r.send.URL != "" {
		run.To, err = r.send.Target()
		if err != nil {
			return err
		}
	}
	done, failed := run.Run(cmd.Context(), batch)
	return cmp.Or(r.printReport(cmd, done), failed)
}
