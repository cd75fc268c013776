package replay

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/operate/installed"
)

// WriteTable lists items, with what is known of a dead letter's failure.
func WriteTable(w io.Writer, items []Item, now time.Time) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FUNCTION\tEVENT\tFAILURES\tLAST\tCAUSE")
	for _, item := range items {
		failure := "-\t-\t-"
		if letter := item.Letter; letter != nil {
			cause := fmt.Sprint(letter.Status, " ", redact.Line(letter.Cause))
			if letter.Status == 0 {
				cause = cmp.Or(redact.Line(letter.Cause), "the Broker got no answer, so a part of Knative may have been down")
			}
			failure = fmt.Sprintf("%d\t%s\t%s", letter.Count, installed.Ago(now, letter.Time), cause)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", redact.Line(cmp.Or(item.Hint.Function, "any")), redact.Line(item.Hint.String()), failure)
	}
	return table.Flush()
}

// Events is the items as a CloudEvents batch.
func Events(items []Item) []event.Event {
	events := []event.Event{}
	for _, item := range items {
		events = append(events, item.Event)
	}
	return events
}
