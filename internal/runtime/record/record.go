// Package record is what a function keeps between invocations: one Lease,
// whose renewTime is the last complete sweep and whose annotations hold the
// rest. Each annotation is written alone, so two processes lose nothing of
// each other's but the older of two values.
package record

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

// The stored format. testdata/record-v1.json pins it.
const (
	version = 1

	pauseAnnotation  = "lull.dev/paused"
	placeAnnotation  = "lull.dev/sweep-place"
	changeAnnotation = "lull.dev/last-change"
	missedAnnotation = "lull.dev/sweep-repairs"
)

// Name is the name of a function's Lease, and of its other objects.
func Name(function string) string { return "lull-" + function }

// Record is the content of a Lease. The zero Record is a function that has
// never run.
type Record struct {
	// LastSweep is when a sweep last reached every key without a failure.
	LastSweep time.Time
	// Paused is when the function was paused. Any text counts as a pause.
	Paused string
	// Cursor is set while a sweep is unfinished.
	Cursor     *Cursor
	LastChange *LastChange
	// Missed counts the repairs that only a scheduled sweep caught.
	Missed *Missed
}

// Cursor is what remains of a sweep. It names keys, never a continue token,
// which would expire.
type Cursor struct {
	// Events are the ids whose redelivery may run only what remains.
	Events []string `json:"events"`
	// The keys from Next up to Stop remain, wrapping at the end, unless Lapped.
	Next   string `json:"next"`
	Stop   string `json:"stop"`
	Lapped bool   `json:"lapped,omitempty"`
	// Interrupted keys met the deadline after a late start, and run first.
	Interrupted []string `json:"interrupted,omitempty"`
	// Failed keys run last. Overflowed means that more failed than are listed.
	Failed     []string `json:"failed,omitempty"`
	Overflowed bool     `json:"overflowed,omitempty"`
}

// LastChange is the latest invocation that made or planned a write.
type LastChange struct {
	Time  time.Time `json:"time"`
	Count int       `json:"count"`
	// First is the first of its changes, such as "patch Pod shop/web".
	First string `json:"first"`
	Held  bool   `json:"held,omitempty"`
}

// Missed is a running count of repairs, and the time of the latest.
type Missed struct {
	Count int       `json:"count"`
	Time  time.Time `json:"time"`
}

type versioned[T any] struct {
	Version int `json:"version"`
	Value   *T  `json:"value"`
}

// Stored is a Record as it was read.
type Stored struct {
	Record
	// Lease is nil if there is none. Such a record cannot be updated.
	Lease *coordinationv1.Lease
}

// Read gets a function's record.
func Read(ctx context.Context, cluster *kube.Cluster, namespace, function string) (Stored, error) {
	lease, err := kube.Leases.Get(ctx, cluster.NewClient(kube.Always(kube.Plan)), namespace, Name(function))
	if lease == nil {
		return Stored{}, err
	}
	return Stored{Record: decode(lease), Lease: lease}, nil
}

// Update writes the parts of the record that edit changes.
func (s Stored) Update(ctx context.Context, cluster *kube.Cluster, edit func(*Record)) error {
	if s.Lease == nil {
		return fmt.Errorf("the function has no Lease: apply its manifests")
	}
	// Both sides are encoded, so that what this release cannot read and does
	// not change is left as it is.
	wanted := decode(s.Lease)
	before := wanted.onto(s.Lease)
	edit(&wanted)
	_, err := kube.Leases.Patch(ctx, cluster.NewClient(kube.Always(kube.Apply)), before, wanted.onto(s.Lease), kube.Edit{AnyVersion: true})
	return err
}

func decode(lease *coordinationv1.Lease) Record {
	r := Record{
		Paused:     lease.Annotations[pauseAnnotation],
		Cursor:     decodeValue[Cursor](lease.Annotations[placeAnnotation]),
		LastChange: decodeValue[LastChange](lease.Annotations[changeAnnotation]),
		Missed:     decodeValue[Missed](lease.Annotations[missedAnnotation]),
	}
	if lease.Spec.RenewTime != nil {
		r.LastSweep = lease.Spec.RenewTime.UTC()
	}
	return r
}

// decodeValue takes a value that is garbled, or from a later release, for
// absent. The worst that follows is a whole lap or a count that starts again.
func decodeValue[T any](text string) *T {
	var stored versioned[T]
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != version {
		return nil
	}
	return stored.Value
}

func (r Record) onto(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	for annotation, text := range map[string]string{
		pauseAnnotation:  r.Paused,
		placeAnnotation:  encodeValue(r.Cursor),
		changeAnnotation: encodeValue(r.LastChange),
		missedAnnotation: encodeValue(r.Missed),
	} {
		if delete(lease.Annotations, annotation); text != "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, text)
		}
	}
	if !r.LastSweep.IsZero() {
		lease.Spec.RenewTime = &metav1.MicroTime{Time: r.LastSweep}
	}
	return lease
}

func encodeValue[T any](value *T) string {
	if value == nil {
		return ""
	}
	data, _ := json.Marshal(versioned[T]{version, value}) // Plain fields always encode.
	return string(data)
}

// OverdueAfter is the age at which the last sweep calls for attention: two
// periods, and time for the Broker's retries.
func OverdueAfter(sweepEvery time.Duration) time.Duration { return 2*sweepEvery + 5*time.Minute }
