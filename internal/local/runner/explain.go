package runner

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/sources"
)

// viaBroker tells the Broker's deliveries, which it reports itself, from a direct POST.
const viaBroker = "1.1 lull-broker"

// whyUnrouted is empty if some Trigger takes the event.
func (r *Runner) whyUnrouted(e event.Event) string {
	hint, _ := sources.Parse(&e) // Only to describe it.
	var names []string
	for _, t := range r.allTriggers() {
		if Matches(t.filter, e) && r.route(t.function).isReady() {
			return ""
		}
		if Matches(t.filter, e) {
			return "the Trigger of " + t.function + " is not ready yet"
		}
		names = append(names, t.function)
	}
	slices.Sort(names)
	switch {
	case hint.IsUnrelated():
		return redact.Line(sources.ExplainType(e.Type()))
	case !slices.Contains(names, hint.Function):
		return fmt.Sprintf("no Trigger takes it: set its attribute %s to %s", sources.FunctionExtension, strings.Join(names, " or "))
	case e.Extensions()["kind"] == nil:
		return "a Trigger cannot read the data: name the object in the attributes kind, name and namespace, or post to " + r.ServiceURL(hint.Function)
	}
	return redact.Line(fmt.Sprintf("the Trigger of %s takes no %s for the kind %.60q: post it to %s",
		hint.Function, e.Type(), hint.Object.Kind, r.ServiceURL(hint.Function)))
}

// reportDirect says what came of a POST that the Broker did not send. It leaves the response as it was.
func (i *instance) reportDirect(response *http.Response) error {
	if request := response.Request; request.Method != http.MethodPost || request.URL.Path != "/" || request.Header.Get("Via") == viaBroker {
		return nil
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	_ = response.Body.Close() // It has been read whole.
	response.Body = io.NopCloser(bytes.NewReader(body))
	reply, failure := sender.ReadAnswer(response, body)
	answer := fmt.Sprint(response.StatusCode)
	switch {
	case failure != nil:
		answer = failure.Error()
	case reply.Note != "":
		answer += ": " + reply.Note
	}
	i.reportChanges(reply)
	i.runner.Report(i.name, redact.Line("answered a direct POST with "+answer))
	return nil
}

// reportChanges takes an operator's from its record, since its answers list none.
func (i *instance) reportChanges(reply sender.Reply) {
	if i.follower != nil {
		i.follower.catchUp()
		return
	}
	for _, change := range reply.Changes {
		i.runner.Report(i.name, report.Line(change.Change))
	}
}
