package operatorlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// NoReports is why an operator that logs no reconcile cannot be left to sleep.
const NoReports = "it does not report its reconciles, so lull cannot see its timers"

// Progress is what a log has said so far about an operator's controllers and their reconciles.
type Progress struct {
	// Controllers are by name.
	Controllers map[string]Controller
	// Running has the key of each reconcile in progress, by the reconcile's ID.
	Running map[string]string
	// Begun counts the reconciles that have begun.
	Begun int
	// Reports means that the log shows the start and the end of each reconcile.
	Reports bool
}

// Controller is one that has begun to start its sources.
type Controller struct {
	// Kind is what it reconciles, if it says.
	Kind schema.GroupKind
	// Started means that its caches have synced and its workers run.
	Started bool

	unseenSource string
	sharesName   bool
}

// NewProgress is that of an empty log.
func NewProgress() Progress {
	return Progress{Controllers: map[string]Controller{}, Running: map[string]string{}}
}

// Clone gives a snapshot.
func (p Progress) Clone() Progress {
	p.Controllers, p.Running = maps.Clone(p.Controllers), maps.Clone(p.Running)
	return p
}

// Read takes in one line, and reports whether it ends a reconcile that was seen to begin.
// A failure is logged at any level, so it may come from an operator that reports nothing else.
func (p *Progress) Read(line Line) (ends bool) {
	switch line.Step {
	case None:
	case Reporting:
		p.Reports = true
	case StartsSource, StartsWorkers:
		c := p.Controllers[line.Controller]
		c.Kind, c.unseenSource = line.Kind, cmp.Or(c.unseenSource, line.unseenSource())
		if line.Step == StartsWorkers {
			c.sharesName, c.Started = c.Started, true
		}
		p.Controllers[line.Controller] = c
	case Begins:
		p.Running[line.ID], p.Reports = line.Key(), true
		p.Begun++
	default:
		_, ends = p.Running[line.ID]
		delete(p.Running, line.ID)
	}
	return ends
}

// IsDistinct reports whether a controller's name and an object's stand for just one request. They do not
// for a typed request, which is logged with no name, or where two controllers have the same name.
func (p Progress) IsDistinct(controller, object string) bool {
	return object != "" && !p.Controllers[controller].sharesName
}

// Started names the controllers whose workers run.
func (p Progress) Started() []string { return p.names(func(c Controller) bool { return c.Started }) }

// Starting names the controllers whose caches have yet to sync, as when a CRD is missing.
func (p Progress) Starting() []string { return p.names(func(c Controller) bool { return !c.Started }) }

// HasStarted reports whether all of these controllers have.
func (p Progress) HasStarted(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !p.Controllers[name].Started })
}

// UnseenSource says which controller has a source that no watch feeds, or gives "" if none has.
func (p Progress) UnseenSource() string {
	names := p.names(func(c Controller) bool { return c.unseenSource != "" })
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("its controller %s has a %s, which lull cannot see", names[0], p.Controllers[names[0]].unseenSource)
}

func (p Progress) names(matches func(Controller) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Controllers)), func(name string) bool { return !matches(p.Controllers[name]) })
}
