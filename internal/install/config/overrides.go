package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/shared/kube"
)

// Overrides are flags that stand in for a file's keys. An empty one changes nothing.
type Overrides struct{ Image, Source, Mode string }

// Check names the flag that has a wrong value.
func (o Overrides) Check() error {
	switch {
	case !slices.Contains([]string{"", QuietSource, StockSource}, strings.ToLower(o.Source)):
		return fmt.Errorf("--source is %.60q: use quiet or stock", o.Source)
	case o.Mode != "" && !isMode(strings.ToLower(o.Mode)):
		return fmt.Errorf("--mode is %.60q: use plan or apply", o.Mode)
	}
	return nil
}

// Amend replaces the top-level keys. A function keeps a mode of its own under apply, and not under plan.
func (o Overrides) Amend(f *File) {
	f.Image, f.Source, f.Mode = cmp.Or(o.Image, f.Image), cmp.Or(o.Source, f.Source), cmp.Or(o.Mode, f.Mode)
	if strings.EqualFold(o.Mode, string(kube.Plan)) {
		f.PlanOnly()
	}
}

// PlanOnly puts every function in plan mode, whatever the file says.
func (f *File) PlanOnly() {
	f.Mode = string(kube.Plan)
	for name, options := range f.Functions {
		options.Mode = f.Mode
		f.Functions[name] = options
	}
}
