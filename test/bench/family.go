package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"lull.dev/lull/internal/base/child"
)

// usage is what one process had used when it was last seen.
type usage struct {
	name   string
	parent int
	// peak is in MiB.
	peak, cpuSeconds float64
}

// watchFamily follows a process and its descendants until it exits.
func watchFamily(ctx context.Context, root *child.Process) (map[int]usage, error) {
	family, parents := map[int]usage{}, map[int]int{}
	belongs := func(pid int) bool {
		for steps := 0; pid > 1 && pid != root.Pid && steps < len(parents); steps++ {
			pid = parents[pid]
		}
		return pid == root.Pid
	}
	for {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if _, known := parents[pid]; err != nil || (known && !belongs(pid)) {
				continue
			}
			if used, alive := usageOf(pid); alive {
				parents[pid] = used.parent
				if belongs(pid) {
					family[pid] = used
				}
			} else if _, known := parents[pid]; !known {
				parents[pid] = 0
			}
		}
		select {
		case <-root.Exited:
			return family, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func usageOf(pid int) (used usage, alive bool) {
	status, noStatus := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	stat, noStat := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if noStatus != nil || noStat != nil {
		return used, false
	}
	scan := func(field string, into any) bool {
		_, value, _ := strings.Cut(string(status), field+":")
		_, err := fmt.Sscan(value, into)
		return err == nil
	}
	// proc_pid_stat(5): utime and stime are the 12th and 13th fields after the name, in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system, kibibytes float64
	if len(fields) < 13 || !scan("Name", &used.name) || !scan("PPid", &used.parent) || !scan("VmHWM", &kibibytes) {
		return used, false
	}
	_, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	used.peak, used.cpuSeconds = kibibytes/1024, (user+system)/100
	return used, err == nil
}
