package flowconfig

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{testTemplate, "", "spec: &a {containers: [*a]}", "---\n---\nspec: {containers: [{name: uft, 1: .inf}]}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var template, again podTemplate
		if err := template.UnmarshalText(text); err != nil {
			require.NotEqual(t, testTemplate, string(text), "a sound template was refused: %v", err)
			return
		}
		require.NoError(t, again.UnmarshalText(text))
		wanted := claim{&nodeAgent{Spec: nodeAgentSpec{Pool: poolP, Network: "net"}}, 1}
		require.Equal(t, template.fingerprint(wanted), again.fingerprint(wanted), "an unsteady fingerprint would restart pods")
		pod := policy{namespace: served, template: template}.newPod("n1", &nodeState{}, wanted)
		require.Equal(t, served+"/"+podName("n1"), pod.Namespace+"/"+pod.Name)
	})
}

// FuzzImage makes templates that must all be accepted.
func FuzzImage(f *testing.F) {
	for _, seed := range []string{"uft:1", "a: b # c", "größe\n\"*&"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed string) {
		image := strings.ToValidUTF8(seed[:min(len(seed), 1000)], "")
		template := parsed(t, strings.Replace(testTemplate, "uft:1", strconv.QuoteToASCII(image), 1))
		require.Equal(t, image, uftOf(&template.spec).Image)
	})
}
