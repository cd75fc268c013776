package config

import (
	"fmt"
	"slices"
	"strings"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/shared/function"
)

// Warnings are the choices that render, and are unlikely to be what was meant.
func (i *Install) Warnings() []string {
	var warnings []string
	if i.UsesDefaultImage() {
		warnings = append(warnings, "no image is set, so the manifests name the placeholder "+DefaultImage+
			", which no registry has: pass --image, or set image in lull.yaml")
	}
	if fitting := i.Delivery.fittingRetries(); i.Retries() < i.Delivery.Retry {
		warnings = append(warnings, fmt.Sprintf("delivery.retry is capped at %d: %d would outlast the 15 minutes "+
			"after which Knative's channel drops an event with no dead letter", fitting, i.Delivery.Retry))
	} else if fitting < i.Delivery.Retry && i.Broker != "" {
		warnings = append(warnings, fmt.Sprintf("delivery.retry can outlast the 15 minutes after which Knative's channel "+
			"drops an event with no dead letter: if the Broker %s uses one, set it to %d", i.Broker, fitting))
	}
	for _, fn := range i.Selected {
		warnings = append(warnings, i.warningsOf(fn)...)
	}
	return warnings
}

// UsesDefaultImage reports whether any pod would run the placeholder.
func (i *Install) UsesDefaultImage() bool {
	lacksImage := func(fn Resolved) bool { return fn.Image == "" }
	return i.Image == DefaultImage && (i.SharedImage == "" || slices.ContainsFunc(i.Selected, lacksImage))
}

// LeavesOut reports whether the file lists functions, and not this one.
func (i *Install) LeavesOut(name string) bool {
	_, listed := i.Functions[name]
	return !listed && len(i.Functions) > 0
}

func (i *Install) warningsOf(fn Resolved) []string {
	var warnings []string
	if i.LeavesOut(fn.Name) {
		warnings = append(warnings, fmt.Sprintf("%s is not in the file, so it gets the default settings and mode: %s", fn.Name, fn.Mode))
	}
	if fn.Unset != nil {
		warnings = append(warnings, fmt.Sprintf("%v, or its Service will not become ready", fn.Unset))
	}
	warnings = append(warnings, fn.warnings...)
	if i.Source == StockSource {
		warnings = append(warnings, i.stockWarningsOf(fn)...)
	}
	return warnings
}

func (i *Install) stockWarningsOf(fn Resolved) []string {
	var warnings []string
	needsSecretsFields := func(watch function.Watch) bool {
		return declaration.IsSecret(watch.Kind) && len(watch.KeyFields) > 0 && !watch.QuietKeyFields && !watch.QuietOnly
	}
	if slices.ContainsFunc(fn.Spec.Watches, needsSecretsFields) {
		warnings = append(warnings, fn.Name+" gets no key fields of a Secret, since a stock source would send its data too: set source: quiet")
	}
	if i.Effective(fn.Workload).IsPlaced() {
		warnings = append(warnings, fn.Name+": Knative makes the stock sources' pods, so nodeSelector, tolerations, affinity "+
			"and priorityClassName do not reach them: they do reach the quiet source")
	}
	return warnings
}

// blankSettings describes settings that the file leaves empty, and that
// therefore get a default which may be wider than what was meant.
func blankSettings(declared *function.Function, variables map[string]string) []string {
	var warnings []string
	for _, setting := range declared.Settings {
		value, given := variables[setting.Variable]
		if given && strings.TrimSpace(value) == "" && setting.Default != "" {
			warnings = append(warnings, fmt.Sprintf("functions.%s.settings.%s is empty, so it gets its default, %s",
				declared.Name, setting.Key, setting.Default))
		}
	}
	return warnings
}
