package report

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADiffOfLinesHoldsBothTexts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(words int) []string {
		lines := make([]string, random.IntN(4*window))
		for i := range lines {
			lines[i] = strconv.Itoa(random.IntN(words))
		}
		return lines
	}
	for words := 1; words < 300; words++ {
		a, b := text(words), text(words)
		before, after := []string{}, []string{}
		for _, r := range diffLines(a, b) {
			if r.sign != "+" {
				before = append(before, r.lines...)
			}
			if r.sign != "-" {
				after = append(after, r.lines...)
			}
		}
		require.Equal(t, a, before)
		require.Equal(t, b, after)
	}
}
