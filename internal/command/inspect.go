package command

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/doctor"
	"lull.dev/lull/internal/operate/history"
	"lull.dev/lull/internal/operate/installed"
)

// onInstallation completes a command that acts on what is installed.
func (a *App) onInstallation(cmd *cobra.Command, run func(*installed.Installation) error) {
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		in, err := a.inputs().Installation(cmd.Context(), names)
		if err != nil {
			return err
		}
		return run(in)
	}
	a.AddClusterFlags(cmd)
	a.addInstallFlags(cmd)
	a.addTableOutputFlag(cmd)
}

func (a *App) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show what each function last did",
		Long: `Show what each function last did, without waking it. The exit code is 1 if there is a fault: a part of the path
from a change to the function that is down, an overdue sweep or timer, a dead letter,
a failing key, an operator that keeps crashing, a refused or contested write,
a function that cannot run or is not watched for, or a fault that it reports itself.`,
	}
	a.onInstallation(cmd, func(in *installed.Installation) error {
		if err := in.RequireAny(cmd.Context()); err != nil {
			return err
		}
		status, err := in.Status(cmd.Context())
		if err != nil {
			return err
		}
		err = a.printDataOr(cmd, status, func() error { return status.Write(a.screen(cmd), in.Clock.Now()) })
		return cmp.Or(err, foundUnless(status.Healthy()))
	})
	return cmd
}

func (a *App) doctorCommand() *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "doctor [NAME...]",
		Short: "Find what is missing, and say how to fix it",
		Long: `Check the installed functions against the cluster. With -f, check those in the file, and that it is the one applied.
It waits for what is still starting or rolling out, unless something has failed for good.
The exit code is 1 if there is a problem. Warnings alone give 0.`,
		Example: a.examples("doctor", "doctor -f lull.yaml"),
	}
	a.onInstallation(cmd, func(in *installed.Installation) error {
		if in.File != nil {
			reportSkipped(cmd, in.File)
		}
		rendering := doctor.Rendering{Path: a.file, Overrides: a.overrides}
		findings := doctor.Examine(cmd.Context(), in, rendering, doctor.Patience{Limit: wait, Progress: progressOf(cmd)})
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		err := a.printDataOr(cmd, findings, func() error { return findings.Write(a.screen(cmd)) })
		return cmp.Or(err, foundUnless(findings.Healthy()))
	})
	a.addOverrideFlags(cmd)
	cmd.Flags().DurationVar(&wait, "wait", 3*time.Minute, "how long to wait for what is not ready yet; 0 for not at all")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if wait < 0 {
			return errors.New("--wait is negative: give a time such as 5m, or 0")
		}
		if a.file == "" && a.overrides != (config.Overrides{}) {
			return errors.New("--image, --source and --mode amend a file: pass -f too")
		}
		return a.overrides.Check()
	}
	return cmd
}

func (a *App) historyCommand() *cobra.Command {
	var sinceText string
	cmd := &cobra.Command{
		Use:   "history [NAME...]",
		Short: "Show what functions changed lately, and why",
		Long: `Show each recent change: its time, object, fields and reason, and what woke the function. No value is stored.
For a change that was held back, in plan mode or by a pause, it runs a plan with the installed settings and says whether that still differs.`,
		Example: a.examples("history --since 12h", "history "+a.example()+" -o json"),
		PreRunE: func(*cobra.Command, []string) error {
			_, err := history.ParseSince(sinceText, time.Now())
			return err
		},
	}
	a.onInstallation(cmd, func(in *installed.Installation) error {
		if err := in.RequireAny(cmd.Context()); err != nil {
			return err
		}
		since, _ := history.ParseSince(sinceText, in.Clock.Now()) // It has been checked.
		read, err := history.Read(cmd.Context(), in, since, progressOf(cmd))
		if err != nil {
			return err
		}
		err = a.printDataOr(cmd, read, func() error { return read.Write(a.screen(cmd), in.Clock.Now()) })
		for _, note := range read.Notes {
			Progress(cmd, "%s", note)
		}
		Progress(cmd, "%s", read.Summary())
		return err
	})
	cmd.Flags().StringVar(&sinceText, "since", "", "only changes within this age, such as 12h or 2d, or from this RFC 3339 time")
	return cmd
}
