package command

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

func (a *App) uninstallCommand() *cobra.Command {
	var dryRun, keepFinalizers, yes bool
	cmd := &cobra.Command{
		Use:   "uninstall [NAME...]",
		Short: "Remove functions, and leave no finalizer behind",
		Long: `Delete the named functions' objects and strip their finalizers. With no names, do that for the functions in -f, or else for all,
and delete what they share unless another function still needs it. With no names it asks first, and off a terminal it needs --yes.
Another program's function goes only if it is named. The quiet source goes when all that remain have stock sources.
CRDs and their objects, the Namespace, and whatever a function made or guards all stay. So do an install in another namespace,
and the finalizers that it relies on. An operator keeps its finalizers, and all that its own manifests hold.`,
		Example: a.examples("uninstall "+a.example()+" --dry-run", "uninstall -f lull.yaml --yes"),
		Args:    refuseBlankNames,
	}
	a.onInstallation(cmd, func(in *installed.Installation) error {
		all := inputs.MeansAll(cmd.Flags().Args())
		removal, err := in.Removal(cmd.Context(), all)
		if err != nil {
			return err
		}
		removal.KeepFinalizers = keepFinalizers
		mode := kube.Apply
		if dryRun {
			mode = kube.Plan
		}
		if all && !dryRun && !yes {
			what := fmt.Sprintf("%s from the namespace %s at %s", removal, in.Namespace, in.Config.Host)
			if !terminal.Is(cmd.InOrStdin()) {
				return fmt.Errorf("this would remove %s, and there is no terminal to ask on: pass --yes, or name the functions", what)
			}
			if err := confirm(cmd, "Remove "+what+"?"); err != nil {
				return err
			}
		}
		result, failed := in.Uninstall(cmd.Context(), removal, mode)
		return a.conclude(cmd, report.Of([]engine.Result{result}), failed)
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed")
	cmd.Flags().BoolVar(&keepFinalizers, "keep-finalizers", false, "leave the finalizers, for a controller that takes over")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// confirm fails on any answer but yes.
func confirm(cmd *cobra.Command, question string) error {
	fmt.Fprint(cmd.ErrOrStderr(), redact.Line(question), " [y/N] ")
	answer, err := interruptibly(cmd.Context(), func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if answer := strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed, so nothing was changed")
	}
	return nil
}
