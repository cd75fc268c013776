package child_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/child"
)

func TestAComplaintIsTheLastLineBeforeAnyStackTrace(t *testing.T) {
	for output, want := range map[string]string{
		"":                               "",
		strings.Repeat("secret", 10_000): "",
		"starting\nlull: no way\n":       "lull: no way",
		"INFO\tstarting\nERROR\tsetup\tno way\nmain.main\n\t/src/main.go:7\nruntime.main\n\t/go/proc.go:1\n": "ERROR setup no way",
		"no such flag: -x\nUsage of manager:\n  -y\n    \tits help\n":                                        "no such flag: -x",
		"panic: no way\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:7 +0x1d\n":                     "panic: no way",
	} {
		complaint := &child.Complaint{}
		_, err := io.WriteString(complaint, output)
		require.NoError(t, err)
		require.Equal(t, want, complaint.String())
	}
}
