//go:build !linux

package sandbox

import (
	"errors"
	"os"
	"syscall"
)

const requirements = "only Linux has the namespaces that this takes"

func supported() error { return errors.New(requirements) }

func self() (string, error) { return os.Executable() }

func attributes(mode) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func (*supervisor) startIsolated(setup) (int, error) { return 0, supported() }
