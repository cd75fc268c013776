package service

import (
	"io/fs"
	"strconv"
	"strings"
)

// memoryLimit is the heap at which the collector should work harder, in place
// of letting garbage grow until the container is killed. Go does not derive one
// from the cgroup. It is zero if root shows no limit.
func memoryLimit(root fs.FS) int64 {
	// cgroup v1 spells "no limit" as a huge number.
	const unlimited = 1 << 60
	for _, path := range []string{"sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, err := fs.ReadFile(root, path)
		if err != nil {
			continue
		}
		limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err != nil || limit > unlimited {
			return 0
		}
		// The rest is for the program's code and the kernel's buffers.
		return limit / 4 * 3
	}
	return 0
}
