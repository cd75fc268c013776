//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const requirements = "only Linux has the namespaces that this takes"

func supported() error { return errors.New(requirements) }

func self() (string, error) { return os.Executable() }

func attributes(mode) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func (*supervisor) startIsolated(setup) (int, error) { return 0, supported() }

// runningTime is the processor time of a process group.
func runningTime(_ mode, group int) time.Duration {
	output, _ := exec.CommandContext(context.Background(), "/bin/ps", "-o", "time=", "-g", strconv.Itoa(group)).Output() // It fails for an empty group.
	var total time.Duration
	for field := range strings.FieldsSeq(string(output)) {
		used, _ := time.ParseDuration(strings.Replace(field, ":", "m", 1) + "s")
		total += used
	}
	return total
}
