//go:build !linux

package blackbox

import (
	"os"
	"testing"
)

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Skip("this test can open a pseudo-terminal only on Linux")
	return nil, nil
}
