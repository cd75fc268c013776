package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// role is what a process is to a plan.
type role string

const (
	lullRole     role = "lull"
	serverRole   role = "kube-apiserver"
	etcdRole     role = "etcd"
	operatorRole role = "operator"
)

var roles = []role{lullRole, serverRole, etcdRole, operatorRole}

func roleOf(process string) role {
	switch {
	case role(process) == serverRole || role(process) == etcdRole:
		return role(process)
	case strings.HasPrefix(process, peerName):
		return operatorRole
	}
	return lullRole
}

// planResults has only Whole at any size but the largest.
type planResults struct {
	Whole, Small, WithCRDs planSamples
	EmptyCopy              samples
}

type planSamples struct {
	Took, Memory samples
	// CPU is in seconds, and Share is each role's part of Memory.
	CPU, Share map[role]samples
}

func (p *planSamples) add(took time.Duration, family map[int]usage) error {
	memory, cpu, total := map[role]float64{}, map[role]float64{}, 0.0
	for _, used := range family {
		memory[roleOf(used.name)] += used.peak
		cpu[roleOf(used.name)] += used.cpuSeconds
		total += used.peak
	}
	if p.CPU == nil {
		p.CPU, p.Share = map[role]samples{}, map[role]samples{}
	}
	for _, who := range roles {
		if memory[who] == 0 {
			return fmt.Errorf("no process of the plan was seen to be %s, so its memory is not known", who)
		}
		p.CPU[who], p.Share[who] = append(p.CPU[who], cpu[who]), append(p.Share[who], memory[who])
	}
	p.Took, p.Memory = append(p.Took, milliseconds(took)), append(p.Memory, total)
	return nil
}

func inSeconds(times samples) (seconds samples) {
	for _, took := range times {
		seconds = append(seconds, took/1000)
	}
	return seconds
}

func (s *sizeResults) contents() string {
	return fmt.Sprintf("%s nodes and %s pods", count(s.Nodes), count(s.Nodes*podsPerNode))
}

func (r *results) planTables() []section {
	t := table{{"Cluster", "Time", "Peak memory", "lull", "kube-apiserver", "etcd", "The operator"}}
	row := func(title string, p planSamples) {
		cells := []string{title, inSeconds(p.Took).show("s"), figure(p.Memory.median()) + " MiB"}
		for _, who := range roles {
			cells = append(cells, fmt.Sprintf("%s MiB, %s s", figure(p.Share[who].median()), figure(p.CPU[who].median())))
		}
		t.add(cells...)
	}
	plans := r.largest().Plan
	t.add("None: the start of an empty copy", inSeconds(plans.EmptyCopy).show("s"), "", "", "", "", "")
	row("One node and one pod", plans.Small)
	row(fmt.Sprintf("The same, with %d CRDs", unusedCRDs), plans.WithCRDs)
	for _, size := range r.Sizes {
		row(size.contents(), size.Plan.Whole)
	}
	return []section{{page, "plan", t.String()}}
}

func (r *results) planTargets() (ts targets) {
	small, large := r.Sizes[0], r.largest()
	plans := large.Plan
	added := (plans.Small.Took.median() - plans.EmptyCopy.median()) / 1000
	ts.judge(added <= 3, "A small operator, start to exit: within 3 s of the copy's own start", fmt.Sprintf("%+.1f s", added))
	ts.under(large.contents(), plans.Whole.Took.median()/1000, 60, "s")
	ts.under("Its peak memory, the operator's included", slices.Max(plans.Whole.Memory), 2048, "MiB")
	growth := float64(large.Nodes) / float64(small.Nodes)
	took, memory := plans.Whole.Took.over(small.Plan.Whole.Took), plans.Whole.Memory.over(small.Plan.Whole.Memory)
	ts.judge(max(took, memory) <= growth, fmt.Sprintf("Time and memory at %g× the size: at most %[1]g×", growth), times(took)+" and "+times(memory))
	slowed := plans.WithCRDs.Took.over(plans.Small.Took)
	ts.judge(slowed <= 1.5, fmt.Sprintf("With %d unused CRDs: within 1.5× of the time with none", unusedCRDs), times(slowed))
	return ts
}
