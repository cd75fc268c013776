package report_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/terminal"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/kube"
)

var change = kube.Change{
	Verb: kube.Patch, Object: kube.Pods.Ref("shop", "web"), Held: true, Reason: "why\x1b[2J",
	Fields: []kube.Field{kube.TextField("metadata.labels.a", "b", "c")},
}

func TestDiff(t *testing.T) {
	done := report.Of([]engine.Result{{Function: "toy", Changes: []kube.Change{change}, Notes: []string{"waiting"}}})
	var plain, coloured strings.Builder
	require.NoError(t, done.WriteDiff(terminal.Screen{Out: &plain}))
	require.Equal(t, `toy would patch Pod shop/web
  # why\x1b[2J
  ~ metadata.labels.a: "b" → "c"

toy notes: waiting
`, plain.String())
	require.NoError(t, done.WriteDiff(terminal.Screen{Out: &coloured, Colour: true}))
	require.Contains(t, coloured.String(), "\x1b[33m  ~ metadata.labels.a: \"b\" → \"c\"\x1b[0m")
	require.NotContains(t, coloured.String(), "\x1b[2J")
}

func TestALimitedReportCountsWhatItLeavesOut(t *testing.T) {
	limited := report.Of([]engine.Result{{Function: "toy", Changes: slices.Repeat([]kube.Change{change}, 1000)}}).Limit(10_000)
	data, err := json.Marshal(limited)
	require.NoError(t, err)
	require.InDelta(t, 9_000, len(data), 1_000)
	require.Equal(t, 1000, len(limited.Changes)+limited.Omitted)
}

func TestAMaskHidesNoOtherLineOfAValue(t *testing.T) {
	edited := change
	edited.Fields = []kube.Field{kube.TextField("data[app.properties]", "", "db.password=swordfish\ndb.host=new\n\u202e")}
	var printed strings.Builder
	require.NoError(t, report.Of([]engine.Result{{Changes: []kube.Change{edited}}}).WriteDiff(terminal.Screen{Out: &printed}))
	require.Contains(t, printed.String(), "+ data[app.properties]: |\n  +   db.password=***\n  +   db.host=new\n  +   \\u202e\n")
}
