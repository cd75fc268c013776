package service

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestTheMemoryLimitFollowsTheContainers(t *testing.T) {
	for _, c := range []struct {
		path, text string
		wanted     int64
	}{
		{"sys/fs/cgroup/memory.max", "134217728\n", 96 << 20},
		{"sys/fs/cgroup/memory.max", "max\n", 0},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "134217728\n", 96 << 20},
		{"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n", 0},
		{"elsewhere", "1", 0},
	} {
		require.Equal(t, c.wanted, memoryLimit(fstest.MapFS{c.path: {Data: []byte(c.text)}}), c)
	}
}
