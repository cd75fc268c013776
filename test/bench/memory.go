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

// memory is in MiB.
func (p *process) memory(kind memoryKind) (float64, error) {
	used, err := memoryOf(p.running.Pid, kind)
	if err != nil {
		return 0, p.failure()
	}
	return used, nil
}

func (p *process) sampleMemory(kind memoryKind, into *samples) error {
	used, err := p.memory(kind)
	*into = append(*into, used)
	return err
}

func memoryOf(pid int, kind memoryKind) (mebibytes float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	for _, field := range kind {
		_, value, _ := strings.Cut(string(status), field+":")
		var kibibytes float64
		if _, err := fmt.Sscan(value, &kibibytes); err != nil {
			return 0, fmt.Errorf("%s of process %d: %w", field, pid, err)
		}
		mebibytes += kibibytes / 1024
	}
	return mebibytes, nil
}
