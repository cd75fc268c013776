package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSamplesShowTheMedianAndTheMiddleHalf(t *testing.T) {
	require.Equal(t, "30.0 ms (20.0–1,200)", samples{1200, 10, 30, 5000, 20}.show("ms"))
	require.Equal(t, "7.0 MiB (7.0–7.0)", samples{7}.show("MiB"))
}

func TestEachTargetGetsItsOwnVerdict(t *testing.T) {
	r := results{Sizes: []*sizeResults{{Nodes: 1000, Contenders: map[contender]*contenderResults{
		lull:        {Launch: samples{40}, LaunchMemory: samples{28}},
		withoutAWS:  {Launch: samples{32}, LaunchMemory: samples{25}},
		defaultPeer: {Launch: samples{2000}},
		tunedPeer:   {Launch: samples{596}},
	}}}}
	var verdicts [][]string
	for _, row := range r.targets()[1:] {
		verdicts = append(verdicts, row[1:])
	}
	require.Equal(t, [][]string{
		{"50× sooner than the default peer", "50.00×", "met"},
		{"15× sooner than the tuned peer", "14.90×", "**missed**"},
		{"under 55 ms", "40.0 ms", "met"},
		{"within 15% of lull without the AWS SDK", "+25%", "**missed**"},
		{"under 28 MiB", "28.0 MiB", "**missed**"},
		{"within 15% of lull without the AWS SDK", "+12%", "met"},
	}, verdicts)
}

func TestSectionsAreReplacedInPlace(t *testing.T) {
	text, err := withSections("a\n<!-- bench: x -->\nold\n<!-- end -->\nb\n", []section{{"x", "new\n"}})
	require.NoError(t, err)
	require.Equal(t, "a\n<!-- bench: x -->\n\nnew\n\n<!-- end -->\nb\n", text)
	_, err = withSections(text, []section{{"x", ""}})
	require.ErrorContains(t, err, "nothing for")
	_, err = withSections(text, []section{{"y", "new\n"}})
	require.ErrorContains(t, err, "bench: y")
}

func TestAThousandNodesHoldThirtyThousandPods(t *testing.T) {
	pods := 0
	for node := range 1000 {
		if pods += podsOn(node); hasVFs(node) {
			pods++
		}
	}
	require.Equal(t, 30_000, pods)
}
