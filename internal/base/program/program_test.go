package program

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANameIsOneSafeWord(t *testing.T) {
	for path, want := range map[string]string{
		"/usr/local/bin/team-ops": "team-ops",
		"./bin/Ops_v1.2":          "Ops_v1.2",
		"my ops":                  "my-ops",
		"$(reboot)\n100%":         "reboot--100",
		"":                        "lull",
	} {
		assert.Equal(t, want, nameOf(path), path)
	}
}
