package record

import (
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The stored format. The files in testdata pin it.
const (
	version = 1

	pauseAnnotation    = "lull.dev/paused"
	cursorAnnotation   = "lull.dev/sweep-place"
	changeAnnotation   = "lull.dev/last-change"
	missedAnnotation   = "lull.dev/sweep-repairs"
	problemsAnnotation = "lull.dev/problems"
	brakesAnnotation   = "lull.dev/brakes"
	historyAnnotation  = "lull.dev/history"
	memoAnnotation     = "lull.dev/memo"
	// TimersAnnotation is the part of a Lease that the quiet source follows.
	TimersAnnotation = "lull.dev/timers"
)

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// DecodeTimers reads the value of [TimersAnnotation].
func DecodeTimers(text string) Timers { return decodeValue[Timers](text) }

// Decode reads a Lease.
func Decode(lease *coordinationv1.Lease) Record {
	r := Record{
		Paused:     lease.Annotations[pauseAnnotation],
		Cursor:     decodeValue[*Cursor](lease.Annotations[cursorAnnotation]),
		LastChange: decodeValue[*LastChange](lease.Annotations[changeAnnotation]),
		Missed:     decodeValue[*Missed](lease.Annotations[missedAnnotation]),
		Timers:     DecodeTimers(lease.Annotations[TimersAnnotation]),
		Problems:   decodeValue[Problems](lease.Annotations[problemsAnnotation]),
		Brakes:     decodeValue[Brakes](lease.Annotations[brakesAnnotation]),
		History:    decodeValue[History](lease.Annotations[historyAnnotation]),
		Memo:       decodeValue[json.RawMessage](lease.Annotations[memoAnnotation]),
	}
	if lease.Spec.RenewTime != nil {
		r.LastSweep = lease.Spec.RenewTime.UTC()
	}
	if lease.Spec.HolderIdentity != nil && lease.Spec.AcquireTime != nil {
		r.Lock = &Lock{Holder: *lease.Spec.HolderIdentity, Renewed: lease.Spec.AcquireTime.UTC()}
	}
	return r
}

// decodeValue takes a value that is garbled, or from a later release, for
// absent. The next sweep makes up for whatever it held.
func decodeValue[T any](text string) (value T) {
	var stored versioned[T]
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != version {
		return value
	}
	return stored.Value
}

func (r Record) onto(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	for annotation, text := range map[string]string{
		pauseAnnotation:    r.Paused,
		cursorAnnotation:   encodeValue(r.Cursor, r.Cursor != nil),
		changeAnnotation:   encodeValue(r.LastChange, r.LastChange != nil),
		missedAnnotation:   encodeValue(r.Missed, r.Missed != nil),
		TimersAnnotation:   encodeValue(r.Timers, len(r.Timers) > 0),
		problemsAnnotation: encodeValue(r.Problems, len(r.Problems) > 0),
		brakesAnnotation:   encodeValue(r.Brakes, len(r.Brakes) > 0),
		historyAnnotation:  encodeValue(r.History, len(r.History) > 0),
		memoAnnotation:     encodeValue(r.Memo, len(r.Memo) > 0),
	} {
		delete(lease.Annotations, annotation)
		if text != "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, text)
		}
	}
	if !r.LastSweep.IsZero() {
		lease.Spec.RenewTime = &metav1.MicroTime{Time: r.LastSweep}
	}
	lease.Spec.HolderIdentity, lease.Spec.AcquireTime, lease.Spec.LeaseDurationSeconds = nil, nil, nil
	if r.Lock != nil {
		lease.Spec.HolderIdentity = &r.Lock.Holder
		lease.Spec.AcquireTime = &metav1.MicroTime{Time: r.Lock.Renewed}
		lease.Spec.LeaseDurationSeconds = new(int32(LockDuration / time.Second))
	}
	return lease
}

func encodeValue[T any](value T, present bool) string {
	if !present {
		return ""
	}
	data, _ := json.Marshal(versioned[T]{version, value}) // Plain fields always encode.
	return string(data)
}
