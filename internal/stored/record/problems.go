package record

import (
	"slices"
	"time"

	"lull.dev/lull/shared/kube"
)

// Bounds on what is listed. One cause often refuses many objects, and a few of
// them show it.
const (
	MaxProblems       = 30
	MaxProblemsPerKey = 5
	maxBrakes         = 100
)

// ProblemType is also the reason of the problem's Warning Event.
type ProblemType string

const (
	// Refused is a write that the server turned down.
	Refused ProblemType = "WriteRefused"
	// Contested is a write that the brake put off, because it keeps being undone.
	Contested ProblemType = "WriteContested"
	// Failed is a final error of the function's own. It has no verb, object or Event.
	Failed ProblemType = "Failed"
)

// Problem is a write that the function wants to make and cannot. It lasts until
// a pass over its key no longer meets it.
type Problem struct {
	Type   ProblemType `json:"type"`
	Key    string      `json:"key"`
	Verb   kube.Verb   `json:"verb,omitempty"`
	Object kube.Ref    `json:"object,omitzero"`
	// Cause is one line with no secret. For a contested write it names the rival.
	Cause string    `json:"cause"`
	Since time.Time `json:"since"`
}

// Problems are the oldest first.
type Problems []Problem

// Find is the listed problem of the same type with the same object, or else key.
func (ps Problems) Find(like Problem) (Problem, bool) {
	i := slices.IndexFunc(ps, func(p Problem) bool {
		return p.Type == like.Type && p.Object == like.Object && (p.Type != Failed || p.Key == like.Key)
	})
	if i < 0 {
		return Problem{}, false
	}
	return ps[i], true
}

// Brake is the allowance of an object that has been written again and again.
// It is stored so that all copies, and the next process, draw on one allowance.
type Brake struct {
	Object kube.Ref `json:"object"`
	// Full is when the allowance will be whole again.
	Full time.Time `json:"full"`
}

// Brakes has at most one entry for each object.
type Brakes []Brake

// Full is when an object's allowance will be whole again, or zero.
func (bs Brakes) Full(object kube.Ref) time.Time {
	if i := slices.IndexFunc(bs, func(b Brake) bool { return b.Object == object }); i >= 0 {
		return bs[i].Full
	}
	return time.Time{}
}

// With adds allowances, and drops those that are whole again. Past the bound
// it keeps those that are most spent.
func (bs Brakes) With(now time.Time, added ...Brake) Brakes {
	all := slices.Concat(bs, added)
	slices.SortStableFunc(all, func(a, b Brake) int { return b.Full.Compare(a.Full) })
	var kept Brakes
	for _, brake := range all {
		if len(kept) < maxBrakes && brake.Full.After(now) && kept.Full(brake.Object).IsZero() {
			kept = append(kept, brake)
		}
	}
	return kept
}
