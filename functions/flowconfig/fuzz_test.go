package flowconfig

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{testTemplate, "", "spec: &a {containers: [*a]}", "---\n---\nspec: {containers: [{name: uft, 1: .inf}]}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var template, again podTemplate
		if template.UnmarshalText(text) != nil || template.written == nil {
			return
		}
		require.NoError(t, again.UnmarshalText(text))
		wanted := claim{&deployment{Spec: deploymentSpec{Pool: poolP, Network: "net"}}, 1}
		require.Equal(t, template.fingerprint(wanted), again.fingerprint(wanted), "an unsteady fingerprint would restart pods")
		pod := policy{namespace: served, template: template}.newPod("n1", &nodeState{}, wanted)
		require.Equal(t, served+"/"+podName("n1"), pod.Namespace+"/"+pod.Name)
	})
}
