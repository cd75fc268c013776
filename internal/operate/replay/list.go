package replay

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/operate/installed"
)

// WriteTable lists items, with what is known of a dead letter's failure.
func WriteTable(screen terminal.Screen, items []Item, now time.Time) error {
	table := terminal.Table{Columns: []terminal.Column{{Name: "FUNCTION"}, {Name: "EVENT"}, {Name: "FAILURES"}, {Name: "LAST"}, {Name: "CAUSE"}}}
	for _, item := range items {
		count, last, cause := "-", "-", "-"
		if letter := item.Letter; letter != nil {
			count, last, cause = strconv.Itoa(letter.Count), installed.Ago(now, letter.Time), fmt.Sprint(letter.Status, " ", letter.Cause)
			if letter.Status == 0 {
				cause = cmp.Or(letter.Cause, "the Broker got no answer, so a part of Knative may have been down")
			}
		}
		table.Add(terminal.Plain, redact.Line(cmp.Or(item.Hint.Function, "any")), redact.Line(item.Hint.String()), count, last, redact.Line(cause))
	}
	return screen.Table(table)
}

// Events is the items as a CloudEvents batch.
func Events(items []Item) []event.Event {
	events := []event.Event{}
	for _, item := range items {
		events = append(events, item.Event)
	}
	return events
}
