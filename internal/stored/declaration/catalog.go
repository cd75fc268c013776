package declaration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// Entry is a function of another program, with all that it takes to install it.
// A program's catalog lets one `lull up` run the functions of several.
// Programs that were built on an earlier release print it too, so testdata/catalog-v1.json pins the format.
type Entry struct {
	// Function cannot be run, and its Spec stays as it was when it was printed.
	*function.Function
	// Problem says why it could not run with the settings that it was given.
	Problem string
}

type storedCatalog struct {
	Version   int           `json:"version"`
	Functions []storedEntry `json:"functions"`
}

// storedEntry is the declaration of a function that is not installed yet, so it has no mode or
// source, and its SweepEvery is the default for stock sources. The rest is needed only to install it.
type storedEntry struct {
	stored
	Problem string `json:"problem,omitempty"`
	// Settings lists their names, in place of the digest of their values.
	Settings        []storedSetting     `json:"settings,omitempty"`
	QuietSweepEvery metav1.Duration     `json:"quietSweepEvery,omitzero"`
	Confinements    []storedConfinement `json:"confinements,omitempty"`
	CRDs            []string            `json:"crds,omitempty"`
}

type storedSetting struct {
	Key      string `json:"key"`
	Variable string `json:"variable"`
}

type storedConfinement struct {
	storedKind
	Subresource string        `json:"subresource,omitempty"`
	Create      bool          `json:"create,omitempty"`
	Checks      []storedCheck `json:"checks"`
}

type storedCheck struct {
	Expression string `json:"expression"`
	Message    string `json:"message,omitempty"`
}

// Catalog describes functions as environment configures them. It holds no setting's value.
func Catalog(functions []*function.Function, environment map[string]string) ([]byte, error) {
	catalog := storedCatalog{Version: version}
	for _, fn := range functions {
		catalog.Functions = append(catalog.Functions, storeEntry(fn, environment))
	}
	text, err := json.MarshalIndent(catalog, "", "  ")
	return append(text, '\n'), err
}

func storeEntry(fn *function.Function, environment map[string]string) storedEntry {
	spec, err := fn.Configure(environment)
	d := Of(fn.Name, fn.Summary, spec)
	d.SweepEvery = spec.SweepEvery
	entry := storedEntry{stored: d.stored(), QuietSweepEvery: metav1.Duration{Duration: spec.QuietSweepEvery}}
	if err != nil {
		entry.Problem = err.Error()
	}
	for _, setting := range fn.Settings {
		entry.Settings = append(entry.Settings, storedSetting{Key: setting.Key, Variable: setting.Variable})
	}
	for _, crd := range spec.CRDs {
		entry.CRDs = append(entry.CRDs, string(crd))
	}
	for _, c := range spec.Confinements {
		confinement := storedConfinement{storedKind: storedKind(c.Kind), Subresource: c.Subresource, Create: c.Create}
		for _, check := range c.Checks {
			confinement.Checks = append(confinement.Checks, storedCheck(check))
		}
		entry.Confinements = append(entry.Confinements, confinement)
	}
	return entry
}

// ParseCatalog reads what [Catalog] wrote.
func ParseCatalog(text []byte) ([]Entry, error) {
	catalog, err := decode[storedCatalog](string(text))
	if err != nil {
		return nil, fmt.Errorf("its list of functions cannot be used: %w", err)
	}
	var entries []Entry
	for _, entry := range catalog.Functions {
		fn := standIn(entry.Name, entry.Summary, entry.wholeSpec())
		for _, setting := range entry.Settings {
			fn.Settings = append(fn.Settings, function.Setting{Key: setting.Key, Variable: setting.Variable})
		}
		entries = append(entries, Entry{Function: fn, Problem: entry.Problem})
	}
	return entries, nil
}

func (e storedEntry) wholeSpec() function.Spec {
	spec := e.declaration().Spec()
	spec.SweepEvery, spec.QuietSweepEvery = e.SweepEvery.Duration, e.QuietSweepEvery.Duration
	if e.ReportsFaults {
		spec.Faults = func(context.Context, *function.Pass) ([]string, error) {
			return nil, errors.New("its code is in another program")
		}
	}
	for _, crd := range e.CRDs {
		spec.CRDs = append(spec.CRDs, []byte(crd))
	}
	for _, c := range e.Confinements {
		confinement := function.Confinement{Kind: kube.Kind(c.storedKind), Subresource: c.Subresource, Create: c.Create}
		for _, check := range c.Checks {
			confinement.Checks = append(confinement.Checks, function.Check(check))
		}
		spec.Confinements = append(spec.Confinements, confinement)
	}
	return spec
}
