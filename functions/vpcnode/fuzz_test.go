package vpcnode

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzLimits(f *testing.F) {
	lines := strings.SplitAfterN(builtInLimits, "\n", 12)
	sample := strings.Join(lines[:len(lines)-1], "")
	for _, seed := range []string{sample, strings.ReplaceAll(sample, ",", ";"), "instance_type\n\"", "a,1\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table := limitTable{}
		err := table.read(text)
		if text == sample {
			require.NoError(t, err)
			require.Contains(t, table, "a1.large")
		}
		if err != nil {
			return
		}
		for name, read := range table {
			require.GreaterOrEqual(t, min(read.interfaces, read.addressesPerInterface, read.branches, read.deviceIndexes()), 0, name)
		}
	})
}
