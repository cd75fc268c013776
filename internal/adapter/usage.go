package adapter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lull.dev/lull/internal/adapter/intercept"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/shared/kube"
)

// What a cache makes free costs a call when it is read live. Past these figures
// for one reconcile, the owner should know.
const (
	manyReads   = 50
	manyBytes   = 1 << 20
	manyScanned = 500

	// awakeTime is about how long a pod stays up after an event.
	awakeTime = 36 * time.Second
)

// usage is what a program's reconciles have read.
type usage struct {
	mu                       sync.Mutex
	reconciles, calls, bytes int64
	// heaviest is the reconcile that is furthest over a limit, by controller.
	heaviest map[string]reads
	// scans has the most objects that an index has read for one list.
	scans map[string]int
}

type reads struct {
	key          string
	calls, bytes int64
}

// weight is over 1 for a reconcile that reads too much.
func (r reads) weight() float64 { return max(float64(r.calls)/manyReads, float64(r.bytes)/manyBytes) }

func (u *usage) noteReads(key string, session *intercept.Session) {
	read := reads{key: key}
	read.calls, read.bytes = session.Reads()
	controller, _, _ := strings.Cut(key, ":")
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reconciles++
	u.calls += read.calls
	u.bytes += read.bytes
	if u.heaviest == nil {
		u.heaviest = map[string]reads{}
	}
	if read.weight() > max(1, u.heaviest[controller].weight()) {
		u.heaviest[controller] = read
	}
}

func (u *usage) noteScan(kind kube.Kind, index string, objects int) {
	if objects <= manyScanned {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.scans == nil {
		u.scans = map[string]int{}
	}
	name := fmt.Sprintf("%s of %s", index, kind)
	u.scans[name] = max(u.scans[name], objects)
}

func (u *usage) summary() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	each := max(1, u.reconciles)
	return fmt.Sprintf("Reconciles: %d. On average, each read %d KiB in %.1f calls.", u.reconciles, u.bytes/each>>10, float64(u.calls)/float64(each))
}

// advice says why the program may gain nothing by sleeping.
func (u *usage) advice(timers []record.Timer) []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	var notes []string
	for _, controller := range slices.Sorted(maps.Keys(u.heaviest)) {
		read := u.heaviest[controller]
		notes = append(notes, fmt.Sprintf("reads too much: reconciling %s read %d KiB in %d calls, and each event would again. "+
			"Narrow its lists by namespace or label", read.key, read.bytes>>10, read.calls))
	}
	for _, index := range slices.Sorted(maps.Keys(u.scans)) {
		notes = append(notes, fmt.Sprintf("reads too much: a list by the index %s read %d objects, since there is no cache to look it up in. "+
			"Add a label selector to the list, or to cache.Options", index, u.scans[index]))
	}
	return append(notes, timerAdvice(timers)...)
}

func timerAdvice(timers []record.Timer) []string {
	if len(timers) == 0 {
		return nil
	}
	delayOf := func(timer record.Timer) time.Duration { return max(timer.Delay(), time.Second) }
	shortest := slices.MinFunc(timers, func(a, b record.Timer) int { return cmp.Compare(delayOf(a), delayOf(b)) })
	delay := delayOf(shortest)
	if delay.Round(time.Second) <= awakeTime {
		return []string{fmt.Sprintf("never sleeps: %s asks to be run again after %s, and a pod stays up for about %s after each wake. "+
			"Watch what it waits for, or ask less often", shortest.Key, rounded(delay), awakeTime)}
	}
	// Keys whose timers drift apart each wake the program.
	wakes := 0.0
	for _, timer := range timers {
		wakes += float64(awakeTime) / float64(delayOf(timer))
	}
	if wakes >= 1 {
		return []string{fmt.Sprintf("rarely sleeps: %d keys ask to be run again, the soonest after %s, which together can keep it awake. "+
			"Ask less often", len(timers), rounded(delay))}
	}
	return nil
}

func rounded(delay time.Duration) time.Duration {
	if delay < time.Second {
		return delay.Round(100 * time.Millisecond)
	}
	return delay.Round(time.Second)
}
