//go:build !linux

package child

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// UsageOf measures a process group, in steps of 10 ms.
func UsageOf(group int) (usage Usage) {
	output, _ := exec.CommandContext(context.Background(), "/bin/ps", "-o", "state=,time=", "-g", strconv.Itoa(group)).Output() // It fails for an empty group.
	for line := range strings.Lines(string(output)) {
		state, spent, _ := strings.Cut(strings.Join(strings.Fields(line), " "), " ")
		used, _ := time.ParseDuration(strings.Replace(spent, ":", "m", 1) + "s")
		usage.CPU += used
		usage.Runnable = usage.Runnable || strings.HasPrefix(state, "R")
	}
	return usage
}

// CallsOut cannot tell here. Pods run on Linux.
func CallsOut(int, int) bool { return false }

// Listens cannot tell either.
func Listens(int, int) bool { return false }
