package installed

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"lull.dev/lull/internal/operate/forecast"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// The states of an operator.
const (
	Running = "running"
	Asleep  = "asleep"
	NotRun  = "not run"
	// Starting is before its first wake, and after its pod has died.
	Starting = "starting"
)

// wastedWakes is how many wakes in a row by one kind must have written nothing before status names that kind.
const wastedWakes = 3

// OperatorStatus is the part of a [FunctionStatus] that only an operator has.
type OperatorStatus struct {
	// State is [Running], [Asleep], [NotRun] or [Starting].
	State string `json:"state"`
	// Namespace has its Service and its pod.
	Namespace  string `json:"namespace"`
	StaysAwake string `json:"staysAwake,omitempty"`
	// Held says why it is not run.
	Held      string         `json:"held,omitempty"`
	Crashes   int            `json:"crashes,omitempty"`
	LastCrash record.Failure `json:"lastCrash,omitzero"`
	// Wasted counts, by kind, the wakes in a row in which it wrote nothing. Narrow is a line for lull.yaml that would stop them.
	Wasted map[string]int `json:"wasted,omitempty"`
	Narrow string         `json:"narrow,omitempty"`
	// Advice is what status notes, and doctor warns of.
	Advice []Advice `json:"-"`
}

// Advice is something that is no fault, with what to do about it.
type Advice struct{ Message, Fix string }

func (s *OperatorStatus) advise(fix, format string, args ...any) {
	s.Advice = append(s.Advice, Advice{Message: fmt.Sprintf(format, args...), Fix: fix})
}

// Operator is nil unless the declaration is that of an operator.
func (d Deployed) Operator() *declaration.Operator {
	return cmp.Or(d.Declaration, &declaration.Declaration{}).Operator
}

// isOperator is also true for an operator that release 603d3f5 installed, which has no [Deployed.Operator].
func (d Deployed) isOperator() bool {
	return d.Declaration != nil && (d.Declaration.Operator != nil || d.Declaration.Adapted)
}

func (d Deployed) learnt() record.Operator { return *cmp.Or(d.Record.Operator, &record.Operator{}) }

// LearntWatches are the changes that wake an operator that may run, as of its last wake.
func (d Deployed) LearntWatches() []function.Watch {
	learnt := d.learnt()
	if d.Operator() == nil || d.Mode() != kube.Apply || learnt.Held != "" || declaration.CheckLearnt(learnt.Watches) != nil {
		return nil
	}
	return forecast.Waking(*d.Operator(), learnt.Watches)
}

// ranWithin reports whether an operator's process renewed its lock less than age ago.
func (d Deployed) ranWithin(now time.Time, age time.Duration) bool {
	return d.Operator() != nil && d.Record.Lock != nil && now.Sub(d.Record.Lock.Renewed) < age
}

// held says why an operator is not run, or gives "". It checks the mode and the pause
// itself, since the operator's own reason is stored only at its next wake.
func (d Deployed) held() string {
	switch {
	case d.Mode() != kube.Apply:
		return "it is in plan mode"
	case d.Record.Paused != "":
		return "it is paused"
	}
	return d.learnt().Held
}

// operatorStatus is nil for a function that is no operator. After an error it still gives what the record shows.
func (c Connection) operatorStatus(ctx context.Context, fn Member) (*OperatorStatus, error) {
	declared, learnt, now := fn.Operator(), fn.learnt(), c.Clock.Now()
	if declared == nil {
		return nil, nil
	}
	s := &OperatorStatus{State: Starting, Namespace: declared.Namespace, Held: fn.held(), Crashes: learnt.Crashes, LastCrash: learnt.LastCrash}
	switch {
	case fn.ranWithin(now, record.LockDuration):
		s.State, s.StaysAwake = Running, learnt.StaysAwake
	case s.Held != "":
		s.State = NotRun
	case learnt.Asleep:
		s.State = Asleep
	}
	if s.StaysAwake != "" {
		cause, fix, _ := strings.Cut(s.StaysAwake, ": ")
		s.advise(cmp.Or(fix, "it sleeps once that has passed; if it never does, its Deployment suits it better"), "it stays awake, since %s", cause)
	}
	// A crash that it has not recovered from is among the failing keys.
	if s.Crashes > 0 && !fn.Record.Timers.Of(record.Process).IsFailing() {
		s.advise("it was started again, and its log has the cause", "it last crashed %s (%d in all): %s", Ago(now, s.LastCrash.Since), s.Crashes, s.LastCrash.Cause)
	}
	s.noteWasted(fn)
	return s, function.Join(c.adviseOnDeployment(ctx, fn, s), c.adviseOnWebhooks(ctx, fn, s))
}

func (s *OperatorStatus) noteWasted(fn Member) {
	learnt := fn.learnt()
	var kinds []kube.Kind
	var counts []string
	for _, watch := range learnt.Watches {
		name := watch.Of().String()
		if count := learnt.Wasted[name]; count >= wastedWakes && s.Wasted[name] == 0 {
			if s.Wasted == nil {
				s.Wasted = map[string]int{}
			}
			s.Wasted[name] = count
			kinds, counts = append(kinds, watch.Of()), append(counts, fmt.Sprintf("%s (%d in a row)", name, count))
		}
	}
	if len(kinds) > 0 {
		s.Narrow = forecast.Narrower(*fn.Operator(), learnt.Watches, learnt.Controllers, kinds)
		s.advise(fmt.Sprintf("if it needs no other change to them, add under functions.%s.operator: %s", fn.Name, s.Narrow),
			"it wrote nothing when woken by %s", strings.Join(counts, ", "))
	}
}

// adviseOnDeployment finds an operator that both lull and its Deployment are to run, or neither.
func (c Connection) adviseOnDeployment(ctx context.Context, fn Member, s *OperatorStatus) error {
	declared := fn.Operator()
	if declared.Deployment == "" {
		return nil
	}
	deployment, err := kube.Deployments.Get(ctx, c.Reader(), declared.Namespace, declared.Deployment)
	ref, mayRun := kube.Deployments.Ref(declared.Namespace, declared.Deployment), fn.Mode() == kube.Apply && fn.Record.Paused == ""
	switch {
	case deployment == nil:
	case mayRun && WantsPods(deployment):
		s.advise("to cut over: "+c.scale(declared, 0), "lull does not run it while the %s has a pod", ref)
	case !mayRun && !WantsPods(deployment):
		fix := "set mode: apply"
		if fn.Mode() == kube.Apply {
			fix = c.Suggest("resume", fn.Name)
		}
		lack := "nothing runs it"
		if len(declared.Webhooks) > 0 {
			lack += " or answers its webhooks"
		}
		s.advise(fix+", or to go back: "+c.scale(declared, 1), "%s, since %s and the %s is at zero", lack, s.Held, ref)
	}
	return err
}

func (c Connection) scale(operator *declaration.Operator, replicas int) string {
	return c.Kubectl("-n", operator.Namespace, "scale", "deployment", operator.Deployment, "--replicas", fmt.Sprint(replicas))
}

// wayBack says how to have an uninstalled operator run again, unless its Deployment already does.
func (c Connection) wayBack(ctx context.Context, fn Member) []string {
	operator := cmp.Or(fn.Operator(), fn.Wanted.Hosted)
	if operator == nil && !fn.isOperator() {
		return nil
	}
	const stays = ", and its finalizers stay on their objects: "
	if operator == nil || operator.Deployment == "" {
		return []string{"lull no longer runs " + fn.Name + stays + "run it from a Deployment to delete those"}
	}
	deployment, err := kube.Deployments.Get(ctx, c.Reader(), operator.Namespace, operator.Deployment)
	switch {
	case err != nil:
		return []string{fmt.Sprintf("%s's Deployment could not be read: if it is at zero, run %s", fn.Name, c.scale(operator, 1))}
	case deployment == nil:
		return []string{"nothing runs " + fn.Name + stays + "to go back, apply its own manifests"}
	case !WantsPods(deployment):
		return []string{"nothing runs " + fn.Name + stays + "to go back, run " + c.scale(operator, 1)}
	}
	return nil
}

// SweepOperator is [Connection.RequestSweep] for an operator, which sweeps only if it is run.
func (c Connection) SweepOperator(ctx context.Context, name string) error {
	refuse := func(deployed Deployed) error {
		advice := c.Suggest("status", name) + " says what to do"
		if deployed.Mode() != kube.Apply {
			advice = c.CommandName + " plan is the preview"
		}
		return fmt.Errorf("%s is not run, since %s: %s", name, deployed.held(), advice)
	}
	deployed, err := c.deployed(ctx, name)
	if deployed.Operator() != nil && (deployed.Mode() != kube.Apply || deployed.Record.Paused != "") {
		return refuse(deployed)
	}
	if err == nil {
		err = c.RequestSweep(ctx, name)
	}
	if err == nil {
		deployed, err = c.deployed(ctx, name)
	}
	if err == nil && deployed.Operator() != nil && deployed.held() != "" {
		return refuse(deployed)
	}
	return err
}

// remarkOnOperator puts into words what the row's Operator shows.
func (c Connection) remarkOnOperator(row *FunctionStatus) {
	switch {
	case row.Operator == nil:
		return
	case !strings.EqualFold(row.Mode, string(kube.Apply)):
		row.note("not run; %s plan is the preview", c.CommandName)
	case row.Operator.State == NotRun && row.PausedSince == "":
		row.note("not run, since %s", row.Operator.Held)
	}
	for _, advice := range row.Operator.Advice {
		row.note("%s: %s", advice.Message, advice.Fix)
	}
}

// OperatorNamespaces gives, by name, where each operator's Knative Service is.
func (in *Installation) OperatorNamespaces() map[string]string {
	namespaces := map[string]string{}
	for _, fn := range in.Functions {
		if operator := fn.Operator(); operator != nil {
			namespaces[fn.Name] = operator.Namespace
		}
	}
	return namespaces
}
