package record

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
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
	movesAnnotation    = "lull.dev/moves"
	writersAnnotation  = "lull.dev/writers"
	sweptAnnotation    = "lull.dev/swept-by"
	operatorAnnotation = "lull.dev/operator"
	// TimersAnnotation is in every write that changes a timer.
	TimersAnnotation = "lull.dev/timers"

	// The annex has timers and history as the Lease does, but through gzip and base64.
	laterAnnotation = "lull.dev/later-timers"
	olderAnnotation = "lull.dev/older-history"
	// basisAnnotation is the resourceVersion of the Lease that the annex was written
	// from. It makes each write a change, which an earlier reader's write then meets.
	basisAnnotation = "lull.dev/basis"

	receiptsAnnotation = "lull.dev/receipts"
)

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Decode reads a Lease.
func Decode(lease *coordinationv1.Lease) Record {
	r := Record{
		Paused:     lease.Annotations[pauseAnnotation],
		Cursor:     decodeValue[*Cursor](lease.Annotations[cursorAnnotation]),
		LastChange: decodeValue[*LastChange](lease.Annotations[changeAnnotation]),
		Missed:     decodeValue[*Missed](lease.Annotations[missedAnnotation]),
		Timers:     decodeValue[Timers](lease.Annotations[TimersAnnotation]),
		Moves:      decodeValue[int](lease.Annotations[movesAnnotation]),
		SweptBy:    decodeValue[string](lease.Annotations[sweptAnnotation]),
		Problems:   decodeValue[Problems](lease.Annotations[problemsAnnotation]),
		Brakes:     decodeValue[Brakes](lease.Annotations[brakesAnnotation]),
		History:    decodeValue[History](lease.Annotations[historyAnnotation]),
		Writers:    decodeValue[Writers](lease.Annotations[writersAnnotation]),
		Operator:   decodeValue[*Operator](lease.Annotations[operatorAnnotation]),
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
	lease = annotated(lease, map[string]string{
		pauseAnnotation:    r.Paused,
		cursorAnnotation:   encodeValue(r.Cursor, r.Cursor != nil),
		changeAnnotation:   encodeValue(r.LastChange, r.LastChange != nil),
		missedAnnotation:   encodeValue(r.Missed, r.Missed != nil),
		movesAnnotation:    encodeValue(r.Moves, r.Moves > 0),
		sweptAnnotation:    encodeValue(r.SweptBy, r.SweptBy != ""),
		TimersAnnotation:   encodeValue(r.Timers, len(r.Timers) > 0),
		problemsAnnotation: encodeValue(r.Problems, len(r.Problems) > 0),
		brakesAnnotation:   encodeValue(r.Brakes, len(r.Brakes) > 0),
		historyAnnotation:  encodeValue(r.History, len(r.History) > 0),
		writersAnnotation:  encodeValue(r.Writers, len(r.Writers) > 0),
		operatorAnnotation: encodeValue(r.Operator, r.Operator != nil),
		memoAnnotation:     encodeValue(r.Memo, len(r.Memo) > 0),
	})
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

// annotated is a copy of a Lease with these annotations, less those that are empty.
func annotated(lease *coordinationv1.Lease, annotations map[string]string) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	for annotation, text := range annotations {
		delete(lease.Annotations, annotation)
		if text != "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, text)
		}
	}
	return lease
}

// DecodeReceipts reads the ids of events from the Lease [ReceiptsName].
func DecodeReceipts(lease *coordinationv1.Lease) []string {
	return decodeValue[[]string](lease.Annotations[receiptsAnnotation])
}

func receiptsOnto(lease *coordinationv1.Lease, ids []string) *coordinationv1.Lease {
	return annotated(lease, map[string]string{receiptsAnnotation: encodeValue(ids, true)})
}

func decodeAnnex(lease *coordinationv1.Lease) *annex {
	return &annex{lease: lease, timers: unpack[Timers](lease.Annotations[laterAnnotation]), history: unpack[History](lease.Annotations[olderAnnotation])}
}

func (a *annex) onto(lease *coordinationv1.Lease, basis string) *coordinationv1.Lease {
	return annotated(lease, map[string]string{laterAnnotation: pack(a.timers), olderAnnotation: pack(a.history), basisAnnotation: basis})
}

func pack[T any](list []T) string {
	if len(list) == 0 {
		return ""
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zipper, encodeValue(list, true)) // A buffer takes every write.
	_ = zipper.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// unpack is as lenient as decodeValue.
func unpack[T any](text string) (value T) {
	// [maxTimers] failures of the greatest length are smaller.
	const maxBytes = 16 << 20
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return value
	}
	data, _ := io.ReadAll(io.LimitReader(unzipper, maxBytes)) // What is cut short is no JSON.
	return decodeValue[T](string(data))
}
