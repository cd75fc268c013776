package record

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"lull.dev/lull/shared/kube"
)

// Keys of an operator's timers. Its other timers have the keys of its own reconciles.
const (
	// Awake is set while it runs. The wakes that it brings keep the pod, or replace one that has died.
	Awake = "/awake"
	// Process is the retry of an operator that crashed or could not be started.
	Process = "/process"
)

// Operator is what lull has learnt of an operator that it runs whole.
type Operator struct {
	// Revision is the one that all this was learnt of.
	Revision string `json:"revision,omitempty"`
	// Watches are those for the source to follow. While Asleep, the first change to any of them wakes the operator.
	Watches Watches `json:"watches,omitempty"`
	Asleep  bool    `json:"asleep,omitempty"`
	// StaysAwake says why an idle operator is still running, and what would let it sleep.
	StaysAwake string `json:"staysAwake,omitempty"`
	// Held says why it is not run, such as a pause or its Deployment's pod.
	Held string `json:"held,omitempty"`
	// Wasted counts, by kind as in "deployments.apps", the wakes in a row in which it wrote nothing.
	Wasted map[string]int `json:"wasted,omitempty"`
	// Crashes counts its unasked exits, and LastCrash is the latest.
	Crashes   int     `json:"crashes,omitempty"`
	LastCrash Failure `json:"lastCrash,omitzero"`
	// Successor is the process of the declared revision that waits for the lock.
	Successor *Successor `json:"successor,omitempty"`
	// PodIP is where its webhooks are served, while they are.
	PodIP string `json:"podIP,omitempty"`

	Habits
}

// Habits are what one wake of an operator tells of the next.
type Habits struct {
	// Controllers are those that it starts. Rereaders are those of them that have reconciled an
	// object for being there, and so will ask for their timers again after a restart.
	Controllers []string `json:"controllers,omitempty"`
	Rereaders   []string `json:"rereaders,omitempty"`
	// Reports means that it logs each reconcile, and Elects that it elects a leader.
	Reports bool `json:"reports,omitempty"`
	Elects  bool `json:"elects,omitempty"`
	// HasFlag says whether it takes the flag that turns reports on, once that is known.
	HasFlag *bool `json:"hasFlag,omitempty"`
	// StartMillis is how long it took to start its controllers.
	StartMillis int64 `json:"startMillis,omitempty"`
	// ListenMillis is the least time that it has taken to serve its webhooks.
	ListenMillis int64 `json:"listenMillis,omitempty"`
	// TrustRewrites counts the starts in a row at which it changed its own webhooks' configuration, and TrustRewriter is the pod of the last.
	TrustRewrites int    `json:"trustRewrites,omitempty"`
	TrustRewriter string `json:"trustRewriter,omitempty"`
}

// Successor asks the holder of the lock to give it up.
type Successor struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

// Watch is one watch request of an operator's.
type Watch struct {
	Group         string `json:"group,omitempty"`
	Version       string `json:"version"`
	Resource      string `json:"resource"`
	Kind          string `json:"kind"`
	Namespaced    bool   `json:"namespaced,omitempty"`
	Namespace     string `json:"namespace,omitempty"`
	Selector      string `json:"selector,omitempty"`
	FieldSelector string `json:"fieldSelector,omitempty"`
	// Seen is the resourceVersion up to which the operator had been told when it was stopped.
	Seen string `json:"seen,omitempty"`
}

// Of is the kind that is watched.
func (w Watch) Of() kube.Kind {
	return kube.Kind{Group: w.Group, Version: w.Version, Name: w.Kind, Plural: w.Resource, Namespaced: w.Namespaced}
}

// Watches are sorted, so that equal ones have equal digests.
type Watches []Watch

// Digest stands for the requests, whatever has been seen of them. The source
// sends it back once it can follow them all. It is empty if there are none.
func (ws Watches) Digest() string {
	if len(ws) == 0 {
		return ""
	}
	ws = slices.Clone(ws)
	for i := range ws {
		ws[i].Seen = ""
	}
	text, _ := json.Marshal(ws) // Plain fields always encode.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
