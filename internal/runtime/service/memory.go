package service

import (
	"io/fs"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
)

// By default Go lets garbage grow as large as what is live, and knows nothing
// of the container's limit. A fixed GOMEMLIMIT would make the collector spin
// in a large sweep, and a low GOGC would slow a small event. So the soft limit
// starts above what a small event needs, and follows what is live.

const (
	leastMemoryLimit = 24 << 20
	// memoryMargin is for the runtime's own tables, and for some garbage.
	memoryMargin = 10 << 20
)

// limitMemory takes effect once in a process, unless the user tunes the collector.
var limitMemory = sync.OnceFunc(func() {
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		followLiveMemory(containerMemory(os.DirFS("/")))
	}
})

// followLiveMemory sets the limit, and does so again after each collection.
func followLiveMemory(container int64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	live := samples[0].Value.Uint64() + samples[1].Value.Uint64()
	debug.SetMemoryLimit(memoryLimit(int64(live), container))
	// Garbage from the start, and too large to share a block with anything live.
	runtime.AddCleanup(new([32]byte), followLiveMemory, container)
}

// memoryLimit leaves a quarter of the container to code and the kernel's buffers.
func memoryLimit(live, container int64) int64 {
	return min(max(leastMemoryLimit, live+live/4+memoryMargin), container/4*3)
}

// containerMemory is the limit of the cgroup that root shows, or else huge.
func containerMemory(root fs.FS) int64 {
	for _, path := range []string{"sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := fs.ReadFile(root, path) // Like "max", a missing file is no number.
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 {
			return limit
		}
	}
	return math.MaxInt64
}
