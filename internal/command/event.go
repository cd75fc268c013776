package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/operate/inputs"
	"lull.dev/lull/internal/operate/replay"
	"lull.dev/lull/internal/runtime/service"
)

// sendFlags say where to send events, and whether to.
type sendFlags struct {
	replay.Destination
	curl bool
}

func (f *sendFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.URL, "url", "", "send to the function at this URL")
	cmd.Flags().StringVar(&f.Host, "host", "", "the Host header, for a gateway (default FUNCTION.NAMESPACE.svc, for a URL on this machine)")
	cmd.Flags().StringVar(&f.TokenFile, "token-file", "", "a file that holds a bearer token")
	cmd.Flags().BoolVar(&f.curl, "curl", false, "print curl commands, and send nothing")
	cmd.Flags().BoolVar(&f.DryRun, "dry-run", false, "have the function plan, and write nothing")
}

// inputsFor gives the command's inputs, and sets the function and the namespaces from which send
// makes a Host header. namespace is lull's, if a flag gave it.
func (a *App) inputsFor(send *sendFlags, function, namespace string) (inputs.Inputs, error) {
	in := a.inputs()
	send.Function = function
	send.Namespace = cmp.Or(namespace, strings.TrimSpace(a.environment[service.NamespaceVariable]), config.DefaultNamespace)
	if in.File == "" {
		return in, nil
	}
	file, err := in.ReadFile()
	send.Namespace = cmp.Or(namespace, file.Namespace)
	if err == nil {
		send.Operators, err = in.OperatorNamespaces(file)
	}
	return in, err
}

func (a *App) eventCommand() *cobra.Command {
	var request replay.Request
	var send sendFlags
	cmd := &cobra.Command{
		Use:   "event KIND NAME | sweep",
		Short: "Print an event for an object, or a curl command for it, or send it",
		Long: `Print a CloudEvent for an object or for a sweep. With --curl print a command that sends it, and with --url alone send it.
The exit code is 2 if no function at that URL watches the object.
If --function names another program's, its watches are read from -f, or else from its declaration in LULL_NAMESPACE.
An operator's are those that it made when it last ran.`,
		Example: a.examples(
			"event node n1 > event.json",
			"event pod web-1 -n shop --function "+a.example()+" --curl --dry-run",
			"event sweep --url http://127.0.0.1:8080/"+a.example()),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return fmt.Errorf("give a kind and a name, or sweep: see %s --help", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeKinds(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Kind, request.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
			request.Function, err = inputs.OneFunction(request.Function)
			if err != nil {
				return err
			}
			in, err := a.inputsFor(&send, request.Function, "")
			if err != nil {
				return err
			}
			known, operators, err := in.Addressees(cmd.Context(), request.Function, !request.IsSweep())
			if err != nil {
				return err
			}
			if len(operators) > 0 {
				send.Operators = operators
			}
			hint, err := replay.Compose(request, known, a.environment)
			if err != nil {
				return err
			}
			return a.emit(cmd, replay.Item{Event: hint.Event("lull-event"), Hint: hint}, send)
		},
	}
	cmd.Flags().StringVarP(&request.Namespace, "namespace", "n", "default", "the object's namespace")
	cmd.Flags().StringVar(&request.Action, "action", "update", "add, update or delete")
	cmd.Flags().StringToStringVar(&request.Fields, "field", nil, "a field that the key is derived from, such as spec.nodeName=n1")
	cmd.Flags().StringVar(&request.Function, "function", "", "stamp the event for one function, as a Trigger requires")
	cmd.Flags().StringVarP(&a.file, "file", "f", "", "lull.yaml, or - for standard input")
	send.add(cmd)
	a.AddClusterFlags(cmd)
	a.AddOutputFlag(cmd)
	return cmd
}

func (a *App) emit(cmd *cobra.Command, item replay.Item, send sendFlags) error {
	if send.curl {
		return printCurl(cmd, send.Destination, item)
	}
	if send.URL == "" {
		send.Stamp(&item.Event)
		return a.PrintData(cmd, item.Event)
	}
	target, err := send.Target()
	if err != nil {
		return err
	}
	reply, err := target.Send(cmd.Context(), item)
	if err != nil {
		return fmt.Errorf("send to %s: %w", target.URL, err)
	}
	if !replay.Answered(reply) {
		Progress(cmd, "Accepted, but not by a function, so the outcome is not known.")
		return a.printReport(cmd, reply.Report)
	}
	return a.conclude(cmd, reply.Report, nil)
}

func printCurl(cmd *cobra.Command, to replay.Destination, items ...replay.Item) error {
	target, err := to.Target()
	if err != nil {
		return err
	}
	for _, item := range items {
		command, err := target.Curl(item)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), command)
	}
	if advice := target.Advice(items); advice != "" {
		Progress(cmd, "%s", advice)
	}
	return nil
}
