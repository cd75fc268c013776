package command

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/spf13/cobra"

	"lull.dev/lull/internal/operate/replay"
	"lull.dev/lull/internal/runtime/receiver"
	"lull.dev/lull/internal/runtime/sender"
)

// target is the flags that say where to send events.
type target struct {
	url, host, tokenFile string
	curl, dryRun         bool
}

func (t *target) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.url, "url", "", "send to the function at this URL")
	cmd.Flags().StringVar(&t.host, "host", "", "the Host header, for a URL that is a gateway's")
	cmd.Flags().StringVar(&t.tokenFile, "token-file", "", "a file that holds a bearer token")
	cmd.Flags().BoolVar(&t.curl, "curl", false, "print curl commands, and send nothing")
	cmd.Flags().BoolVar(&t.dryRun, "dry-run", false, "have the function plan, and write nothing")
}

// stamp puts a dry run in the event too, since a Broker would drop the query.
func (t *target) stamp(e *event.Event) {
	if t.dryRun {
		e.SetExtension(receiver.DryRunExtension, "true")
	}
}

func (t *target) sender() (*sender.Sender, error) {
	if t.url == "" {
		t.url = "http://127.0.0.1:8080/"
	}
	to, err := sender.New(t.url)
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	if strings.ContainsFunc(t.host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("--host must be a host name")
	}
	if t.dryRun {
		parsed, _ := url.Parse(t.url) // The sender has checked it.
		parsed.RawQuery = "dryRun=true"
		to.URL = parsed.String()
	}
	if to.Host = t.host; t.tokenFile != "" {
		to.Token = sender.TokenFrom(t.tokenFile)
	}
	return to, nil
}

func (a *App) eventCommand() *cobra.Command {
	var request replay.Request
	var addressee string
	var to target
	cmd := &cobra.Command{
		Use:   "event KIND NAME | sweep",
		Short: "Print an event for an object, or a curl command for it, or send it",
		Long:  "Print a CloudEvent for an object or for a sweep. With --curl print a command that sends it, and with --url alone send it.",
		Example: `  lull event node virtual-1 > event.json
  lull event pod web-1 -n shop --curl --dry-run
  lull event sweep --url http://127.0.0.1:8080/podstatus`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("give a kind and a name, or sweep: see lull event --help")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Kind, request.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
			hint, err := replay.Compose(request, a.functions)
			if err != nil {
				return err
			}
			if hint.Function, err = a.oneFunction(addressee); err != nil {
				return err
			}
			e := hint.Event("lull-event")
			to.stamp(&e)
			if !to.curl && to.url == "" {
				return a.PrintData(cmd, e)
			}
			destination, err := to.sender()
			if err != nil {
				return err
			}
			if to.curl {
				command, err := destination.Curl(e, to.tokenFile)
				fmt.Fprintln(cmd.OutOrStdout(), command)
				return err
			}
			done, err := destination.Send(cmd.Context(), e)
			if err != nil {
				return fmt.Errorf("send to %s: %w", destination.URL, err)
			}
			return a.conclude(cmd, done.Report, nil)
		},
	}
	cmd.Flags().StringVarP(&request.Namespace, "namespace", "n", "default", "the object's namespace")
	cmd.Flags().StringVar(&request.Action, "action", "update", "add, update or delete")
	cmd.Flags().StringToStringVar(&request.Fields, "field", nil, "a field that the key is derived from, such as spec.nodeName=n1")
	cmd.Flags().StringVar(&addressee, "function", "", "stamp the event for one function, as a Trigger requires")
	to.addFlags(cmd)
	a.AddOutputFlag(cmd)
	return cmd
}
