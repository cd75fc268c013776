package terminal

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/base/program"
)

func TestATableFitsItsScreen(t *testing.T) {
	table := Table{Columns: []Column{{Name: "NAME"}, {Name: "AGE", Spare: true}, {Name: "CHANGE"}, {Name: "FIELDS", Spare: true}}}
	table.Add(Red, "podstatus", "3m", "patched Pod shop/wéb-6d4cf56db6", "spec.replicas")
	for width, want := range map[int]string{
		0: `
NAME        AGE   CHANGE                            FIELDS
podstatus   3m    patched Pod shop/wéb-6d4cf56db6   spec.replicas
`,
		50: `
NAME        AGE   CHANGE
podstatus   3m    patched Pod shop/wéb-6d4cf56db6
`,
		35: `
NAME        CHANGE
podstatus   patched Pod
            shop/wéb-6d4cf56db6
`,
		25: `
NAME        CHANGE
podstatus   patched Pod
            shop/wéb-6d4…
`,
	} {
		var out strings.Builder
		require.NoError(t, Screen{Out: &out, Width: width}.Table(table))
		require.Equal(t, want, "\n"+out.String(), "at %d columns", width)
	}
	for width := 1; width < 25; width++ {
		require.NoError(t, Screen{Out: &strings.Builder{}, Width: width}.Table(table))
	}
}

func TestALineIsBrokenBetweenWords(t *testing.T) {
	for line, want := range map[string]string{
		"one two three four five six seven eight nine ten":         "one two three four five six seven\n  eight nine ten\n",
		"problem  crds  one two three four five six seven":         "problem  crds  one two three four five\n               six seven\n",
		"it is paused: kubectl get pods -n shop | kubectl apply -": "it is paused:\n  kubectl get pods -n shop | kubectl apply -\n",
		"  kubectl get pods -n shop --selector app=web -o name":    "  kubectl get pods -n shop --selector app=web -o name\n",
	} {
		require.Equal(t, want, Screen{Width: 40}.Text(Plain, line))
		require.Equal(t, line+"\n", Screen{}.Text(Red, line))
	}
}

func TestOnlyTheProgramsOwnCommandsStayWhole(t *testing.T) {
	program.Commands = []string{"lull resume"}
	t.Cleanup(func() { program.Commands = nil })
	narrow := Screen{Width: 30}
	require.Equal(t, "it is paused, so run\n  lull resume podstatus -n lull-trial\n", narrow.Text(Plain, "it is paused, so run lull resume podstatus -n lull-trial"))
	require.Equal(t, "it stays awake: lull cannot\n  see its timers\n", narrow.Text(Plain, "it stays awake: lull cannot see its timers"))
}

func TestOnlyATerminalGetsColour(t *testing.T) {
	require.Equal(t, "\x1b[31mdown\x1b[0m\n", Screen{Colour: true}.Text(Red, "down"))
	out := &strings.Builder{}
	require.Equal(t, Screen{Out: out}, Of(out))
}
