package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"lull.dev/lull/internal/base/child"
)

// usage is what one process has used. Memory is in MiB.
type usage struct {
	name                       string
	resident, peak, cpuSeconds float64
}

// familyOf gives a process and its descendants.
func familyOf(root int) (map[int]usage, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	children := map[string][]int{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := statusOf(pid)["PPid"]
			children[parent] = append(children[parent], pid)
		}
	}
	family := map[int]usage{}
	for members := []int{root}; len(members) > 0; members = members[1:] {
		if used, alive := usageOf(members[0]); alive {
			family[members[0]] = used
		}
		members = append(members, children[strconv.Itoa(members[0])]...)
	}
	return family, nil
}

// watchFamily gives what each member had used when it was last seen, once the first has exited.
func watchFamily(ctx context.Context, root *child.Process) (map[int]usage, error) {
	seen := map[int]usage{}
	for {
		family, err := familyOf(root.Pid)
		if err != nil {
			return nil, err
		}
		maps.Copy(seen, family)
		select {
		case <-root.Exited:
			return seen, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func usageOf(pid int) (used usage, alive bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // It may have gone.
	// proc_pid_stat(5): utime and stime are the 12th and 13th fields after the name, in hundredths of a second.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 13 {
		return used, false
	}
	var user, system float64
	_, err := fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	now := statusOf(pid)
	used = usage{name: now["Name"], cpuSeconds: (user + system) / 100}
	used.resident, _ = now.memory(resident)
	used.peak, alive = now.memory(peak)
	return used, alive && err == nil
}
