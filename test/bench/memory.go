package main

import (
	"fmt"
	"os"
	"strings"
)

// memoryKind is the fields of /proc/PID/status that add up to one measure.
type memoryKind []string

var (
	// resident and peak count the pages of the binary, which all of its pods on a node share.
	resident = memoryKind{"VmRSS"}
	peak     = memoryKind{"VmHWM"}
	// charged is what a pod's cgroup pays for. The binary's pages are charged to
	// the runtime that unpacked them. Reading a real cgroup would need root.
	charged = memoryKind{"RssAnon", "RssShmem", "VmPTE"}
)

// status is the fields of /proc/PID/status. A process that has ended has no memory there.
type status map[string]string

func statusOf(pid int) status {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have gone.
	fields := status{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

// memory is in MiB.
func (s status) memory(kind memoryKind) (mebibytes float64, alive bool) {
	for _, field := range kind {
		var kibibytes float64
		if _, err := fmt.Sscan(s[field], &kibibytes); err != nil {
			return 0, false
		}
		mebibytes += kibibytes / 1024
	}
	return mebibytes, true
}

func (p *process) memory(kind memoryKind) (float64, error) {
	used, alive := statusOf(p.running.Pid).memory(kind)
	if !alive {
		return 0, p.failure()
	}
	return used, nil
}

func (p *process) sampleMemory(kind memoryKind, into *samples) error {
	used, err := p.memory(kind)
	*into = append(*into, used)
	return err
}
