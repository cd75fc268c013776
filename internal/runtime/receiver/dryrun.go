package receiver

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

// DryRunExtension asks for a plan, as the query dryRun=true does. Unlike a
// query, it survives a Broker.
const DryRunExtension = "lulldryrun"

// IsDryRun reports whether an event has that extension, with any value but false.
func IsDryRun(e *event.Event) bool {
	value, present := e.Extensions()[DryRunExtension]
	text, _ := types.Format(value) // One that cannot be formatted is not false.
	return present && !strings.EqualFold(text, "false")
}

// parseDryRun refuses what it does not understand: a misspelt dryRun must not
// become an apply.
func parseDryRun(rawQuery string) (bool, error) {
	query, err := url.ParseQuery(rawQuery)
	dryRun := false
	for name, values := range query {
		for _, value := range values {
			isTrue := strings.EqualFold(value, "true")
			dryRun = dryRun || isTrue
			if !strings.EqualFold(name, "dryRun") || (!isTrue && !strings.EqualFold(value, "false")) {
				err = errors.ErrUnsupported
			}
		}
	}
	if err != nil {
		return false, refuse(http.StatusBadRequest, "the query %.80q is not understood: the only one is dryRun=true", rawQuery)
	}
	return dryRun, nil
}
