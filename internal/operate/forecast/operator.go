package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/internal/host/preview"
	"lull.dev/lull/internal/host/release"
	"lull.dev/lull/internal/host/sleeper"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/shared/kube"
)

// mostRead is how many bytes a wake may list before that counts against an operator.
const mostRead = 64 << 20

// The verdicts on an operator.
const (
	IsFit    = "yes"
	IsNoFit  = "no"
	MayBeFit = "unknown"
)

// Fit is whether an operator should be put to sleep.
type Fit struct {
	// Verdict is [IsFit], [IsNoFit] or [MayBeFit]. Against has the reasons for a no.
	Verdict string   `json:"verdict"`
	Against []string `json:"against,omitempty"`
	// Objects and Bytes are what each wake lists, if the operator was run to find out.
	Objects int `json:"objectsPerWake,omitempty"`
	Bytes   int `json:"bytesPerWake,omitempty"`
	// Narrow is a line for lull.yaml with which fewer of the sample's changes would wake it.
	Narrow string   `json:"narrow,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// stay is how long a wake keeps an operator running, beyond its start and its work.
func (s *subject) stay() time.Duration {
	switch {
	case s.habits == nil:
		return 0
	case s.habits.Blind != "":
		return sleeper.SilentSettle
	}
	return sleeper.Settle
}

// keptAwake says why an operator would not sleep even if nothing changed, or gives "".
func (s *subject) keptAwake() string {
	switch h := s.habits; {
	case s.function.UnsafeAsleep != "":
		return s.function.UnsafeAsleep
	case h.Blind != "" && s.function.Hosted.MaxSleep.Duration == 0:
		return h.Blind + ": set operator.maxSleep to the longest that it may go without running"
	case h.Timer > 0 && h.Timer < sleeper.LeastSleep+sleeper.Lead:
		return fmt.Sprintf("it asks to run %s again after %s, which is too soon for a sleep to save anything", h.TimerKey, h.Timer)
	case len(h.Watches) == 0 && len(h.Unseen) == 0:
		return "it watches nothing, so no change would wake it"
	}
	return ""
}

// ownVisits are the wakes that an operator asks for. Each sets all its timers again, so only the shortest counts.
func (s *subject) ownVisits(period time.Duration) []Visit {
	if s.habits == nil {
		return nil
	}
	if s.keptAwake() != "" {
		return []Visit{{Busy: period}}
	}
	visits := Every(s.habits.Timer, period, Visit{Busy: sleeper.Lead + s.stay()})
	if longest := s.function.Hosted.MaxSleep.Duration; s.habits.Blind != "" {
		visits = append(visits, Every(longest+s.stay(), period, Visit{Busy: s.stay()})...)
	}
	return visits
}

// fit judges an operator that would have no pod for this percentage of the time, or less if anything is unseen.
func (s *subject) fit(share float64, unseen bool) *Fit {
	h := s.habits
	fit := &Fit{Verdict: IsFit, Objects: h.Objects, Bytes: h.Bytes}
	against := func(format string, args ...any) { fit.Against = append(fit.Against, fmt.Sprintf(format, args...)) }
	note := func(format string, args ...any) { fit.Notes = append(fit.Notes, fmt.Sprintf(format, args...)) }
	switch cause := s.keptAwake(); {
	case cause != "":
		against("it would stay awake, since %s", cause)
	case AtZero(s.ownVisits(Day), s.function.IdleWindow, Day) < Restless:
		against("its timers wake it too often to gain much by sleeping: lengthen its RequeueAfter, or operator.maxSleep")
	case share < Restless:
		against("changes wake it too often to gain much by sleeping")
	}
	served, scraped := portsOf(s.function)
	for _, port := range served {
		against("others may call it on %s, which nothing answers while it sleeps", port)
	}
	if h.Bytes > mostRead {
		against("each wake lists over %d MiB: give its cache selectors or namespaces", mostRead>>20)
	}
	if h.Objects > 0 {
		note("each wake lists %.1f MiB (objects: %d)", float64(h.Bytes)/(1<<20), h.Objects)
	}
	for _, port := range scraped {
		note("%s does not answer while it sleeps", port)
	}
	if h.Untried {
		note("it had nothing to reconcile, so any timers that its objects would bring are not counted")
	}
	if kinds := s.wakers(share < Restless); len(kinds) > 0 {
		fit.Narrow = Narrower(*s.function.Hosted, h.Watches, h.Controllers, kinds)
		note("if it does not need every change that woke it, add under functions.%s.operator: %s", s.function.Name, fit.Narrow)
	}
	switch {
	case len(fit.Against) > 0:
		fit.Verdict = IsNoFit
	case unseen:
		fit.Verdict = MayBeFit
	}
	return fit
}

// wakers are the kinds that changed in the sample. Those that the operator reconciles are included only if withOwn is set.
func (s *subject) wakers(withOwn bool) []kube.Kind {
	kinds := slices.SortedFunc(maps.Keys(s.tally.kinds), func(a, b kube.Kind) int { return cmp.Compare(a.String(), b.String()) })
	return slices.DeleteFunc(kinds, func(kind kube.Kind) bool { return !withOwn && isOwn(s.habits.Controllers, kind) })
}

// portsOf names the ports by which its manifests' Services lead to an operator: those for metrics
// and probes in scraped, and the rest in served. A call to a declared webhook wakes it, so that is in neither.
func portsOf(fn config.Resolved) (served, scraped []string) {
	if fn.Release == nil {
		return nil, nil
	}
	services, _ := release.Beside[corev1.Service](fn.Release, "", "Service") // The API server refuses one that cannot be decoded.
	for _, service := range services {
		if !release.Selects(service, fn.Release.Deployment.Spec.Template.Labels) || fn.Hosted.HasWebhook(service.Name) {
			continue
		}
		for _, port := range service.Spec.Ports {
			names, text := service.Name+" "+port.Name+" "+port.TargetPort.StrVal, fmt.Sprintf("port %d of the Service %s", port.Port, service.Name)
			if slices.ContainsFunc([]string{"metrics", "health", "probe"}, func(word string) bool { return strings.Contains(names, word) }) {
				scraped = append(scraped, text)
			} else {
				served = append(served, text)
			}
		}
	}
	return served, scraped
}

// lines put the verdict into words.
func (f *Fit) lines(name string) []string {
	verdict := map[string]string{IsFit: " is a fit.", IsNoFit: " is not a fit.", MayBeFit: " may be a fit: nothing that was seen speaks against it."}
	lines := []string{name + verdict[f.Verdict]}
	for _, text := range slices.Concat(f.Against, f.Notes) {
		lines = append(lines, "  - "+text)
	}
	return lines
}

// Operator is a function with the habits that a run has shown, or that its record has.
type Operator struct {
	config.Resolved
	Habits preview.Habits
}
