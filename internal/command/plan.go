package command

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/objectfile"
	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

type planCommand struct {
	*App
	sweep                 inputs.Sweep
	serverDryRun, verbose bool
	apply, from, env      []string
	deployment, image     string
}

func (a *App) planCommand() *cobra.Command {
	p := &planCommand{App: a}
	cmd := &cobra.Command{
		Use:   "plan [NAME... | -- COMMAND [ARG...]]",
		Short: "Show what a function or any operator would change",
		Long: `Show what a sweep of the functions would change. Settings come from -f, or else from the environment, or else from the install.
With a COMMAND or --from, show what that operator would change. It runs unmodified in a sandbox, against a copy of the cluster on this machine.
A plan needs only get and list, and nothing installed. The exit code is 0 if nothing would change, 1 if something would or may,
and 2 for an error or a plan that is incomplete.`,
		Example: a.examples("plan "+a.example(), "plan -- bin/manager", "plan --apply queue.yaml -- bin/manager", "plan --from operator-v2.yaml"),
		RunE:    p.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&p.apply, "apply", nil, "first apply the objects in this `FILE`, to the copy only; can be repeated")
	flags.StringArrayVar(&p.from, "from", nil, "run the operator in the manifests in this `FILE` or folder, and apply them to the copy; can be repeated")
	flags.StringVar(&p.deployment, "deployment", "", "with --from, the operator's Deployment, if there are several")
	flags.StringVar(&p.image, "image", "", "with --from, an image or an archive to run in place of the Deployment's")
	flags.StringArrayVar(&p.env, "env", nil, "give the operator this `NAME=VALUE`; can be repeated")
	flags.DurationVar(&a.limits.Timeout, "timeout", preview.DefaultTimeout, "how long an operator may work")
	flags.DurationVar(&a.limits.Settle, "settle", preview.DefaultSettle, "how long an operator must do nothing before it counts as idle")
	flags.BoolVarP(&p.verbose, "verbose", "v", false, "show an operator's log")
	flags.BoolVar(&p.serverDryRun, "server-dry-run", false, "also send each write of a function through admission, which needs write permissions")
	a.addSweepFlags(cmd, &p.sweep)
	a.addSandboxFlag(cmd)
	flags.Lookup("namespace").Usage = "lull's namespace (default lull-system), or with a COMMAND or --from the operator's (default default)"
	cmd.MarkFlagsMutuallyExclusive("apply", "server-dry-run")
	return cmd
}

func (p *planCommand) run(cmd *cobra.Command, args []string) error {
	names, command := args, []string(nil)
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		names, command = args[:dash], args[dash:]
	}
	// `--from a.yaml b.yaml` is what a shell makes of a pattern.
	if len(p.from) > 0 {
		p.from, names = append(p.from, names...), nil
	}
	isOperator := len(command) > 0 || len(p.from) > 0
	if err := p.check(cmd, names, isOperator); err != nil {
		return err
	}
	if p.verbose {
		p.limits.Log = cmd.ErrOrStderr()
	}
	var err error
	p.sweep.Apply, err = interruptibly(cmd.Context(), p.readApplied)
	if err != nil {
		return err
	}
	var done report.Report
	if isOperator {
		done, err = p.planOperator(cmd, command)
		err = p.conclude(cmd, done, err)
	} else {
		p.sweep.Mode = kube.Plan
		if p.serverDryRun {
			p.sweep.Mode = kube.ServerDryRun
		}
		done, err = p.App.sweep(cmd, names, p.sweep)
	}
	return cmp.Or(err, foundUnless(len(done.Changes)+len(done.Applied)+len(done.Unseen) == 0))
}

func (p *planCommand) check(cmd *cobra.Command, names []string, isOperator bool) error {
	given := func(flags ...string) string {
		at := slices.IndexFunc(flags, cmd.Flags().Changed)
		if at < 0 {
			return ""
		}
		return "--" + flags[at]
	}
	forFunctions, forRelease, forOperator := given("file", "installed", "server-dry-run"), given("deployment", "image"), given("env")
	hasCommand := cmd.ArgsLenAtDash() >= 0
	switch {
	case hasCommand && cmd.ArgsLenAtDash() == len(cmd.Flags().Args()):
		return errors.New("name the program after --")
	case !isOperator && len(names) > 0 && strings.Contains(names[0], "/"):
		return fmt.Errorf("%.60q is no function: to preview a program, put -- before it", names[0])
	case isOperator && len(names) > 0:
		return fmt.Errorf("name functions or an operator, not both: leave out %.60q", names[0])
	case isOperator && forFunctions != "":
		return fmt.Errorf("%s is for functions, and not for a COMMAND or --from", forFunctions)
	case len(p.from) == 0 && forRelease != "":
		return fmt.Errorf("%s goes with --from", forRelease)
	case !isOperator && forOperator != "":
		return fmt.Errorf("%s goes with a COMMAND or --from", forOperator)
	case hasCommand && p.image != "":
		return errors.New("a COMMAND takes the place of the image: leave out one of them")
	case p.limits.Settle <= 0 || p.limits.Timeout <= p.limits.Settle:
		return errors.New("--settle must be above 0, and --timeout above that")
	}
	return nil
}

func (p *planCommand) readApplied() (objects []objectfile.Object, _ error) {
	for _, path := range p.apply {
		found, err := objectfile.Read(path)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("%s holds no object", path)
		}
		if err != nil {
			return nil, fmt.Errorf("--apply: %w", err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func (p *planCommand) planOperator(cmd *cobra.Command, command []string) (report.Report, error) {
	given := p.inputs()
	operator := preview.Operator{Command: command, Image: p.image, Limits: given.Limits}
	var err error
	operator.Env, err = inputs.Variables(p.env)
	if err == nil && len(p.from) > 0 {
		operator.Release, err = interruptibly(cmd.Context(), func() (*release.Release, error) { return release.Read(p.from, p.deployment) })
	}
	if err != nil {
		return report.Of(nil), err
	}
	if operator.Release != nil {
		operator.Name = operator.Release.Deployment.Name
	} else {
		operator.Name = filepath.Base(command[0])
	}
	return given.PlanOperator(cmd.Context(), operator, p.sweep.Apply, cmp.Or(p.namespace, metav1.NamespaceDefault))
}

// addSandboxFlag is for every command that may run an operator against a copy of the cluster.
func (a *App) addSandboxFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.limits.AllowNetwork, "allow-network", false, "let an operator reach more than the copy of the cluster; those calls are then real")
}
