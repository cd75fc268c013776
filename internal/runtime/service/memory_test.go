package service

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheMemoryLimitStaysWithinTheContainers(t *testing.T) {
	for _, c := range []struct {
		path, text   string
		live, wanted int64
	}{
		{"sys/fs/cgroup/memory.max", "134217728\n", 1 << 20, 24 << 20},
		{"sys/fs/cgroup/memory.max", "134217728\n", 80 << 20, 96 << 20},
		{"sys/fs/cgroup/memory.max", "max\n", 80 << 20, 110 << 20},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "134217728\n", 80 << 20, 96 << 20},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n", 80 << 20, 110 << 20},
		{"elsewhere", "1", 80 << 20, 110 << 20},
	} {
		container := containerMemory(fstest.MapFS{c.path: {Data: []byte(c.text)}})
		require.Equal(t, c.wanted, memoryLimit(c.live, container), c)
	}
}

func TestTheMemoryLimitFollowsWhatIsLive(t *testing.T) {
	const size = 64 << 20
	limitBecomes := func(holds func(limit int64) bool) {
		require.Eventually(t, func() bool {
			runtime.GC()
			return holds(debug.SetMemoryLimit(-1))
		}, time.Minute, time.Millisecond)
	}
	followLiveMemory(math.MaxInt64)
	live := make([]byte, size)
	limitBecomes(func(limit int64) bool { return limit > size })
	runtime.KeepAlive(live)
	limitBecomes(func(limit int64) bool { return limit == leastMemoryLimit })
}
