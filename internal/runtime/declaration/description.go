package declaration

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Description is the part of a declaration that a controller-runtime program
// knows of itself. It prints one with LULL_RUN=describe, and lull.yaml names
// that file. testdata/description-v1.json pins the format.
type Description struct {
	// Name is only for the file's reader, since lull.yaml names the function.
	Name, Summary string
	Watches       []function.Watch
}

type storedDescription struct {
	Version int           `json:"version"`
	Name    string        `json:"name,omitempty"`
	Summary string        `json:"summary,omitempty"`
	Watches []storedWatch `json:"watches"`
}

// Encode gives the file's text. It refuses what [ParseDescription] would.
func (d Description) Encode() ([]byte, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	stored := storedDescription{Version: version, Name: d.Name, Summary: d.Summary, Watches: storeWatches(d.Watches)}
	text, err := json.MarshalIndent(stored, "", "  ")
	return append(text, '\n'), err
}

// ParseDescription reads and checks what [Description.Encode] wrote.
func ParseDescription(text []byte) (Description, error) {
	stored, err := decode[storedDescription](string(text))
	if err != nil {
		return Description{}, err
	}
	d := Description{Name: stored.Name, Summary: stored.Summary, Watches: loadWatches(stored.Watches)}
	return d, d.validate()
}

func (d Description) validate() error {
	if len(d.Watches) == 0 {
		return errors.New("it has no watches, so nothing would wake the program")
	}
	installed := Declaration{
		Name: cmp.Or(d.Name, "operator"), Summary: d.Summary, Watches: d.Watches,
		Mode: kube.Plan, Source: Quiet, SweepEvery: time.Hour,
	}
	return installed.validate()
}
