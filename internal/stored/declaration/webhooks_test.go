package declaration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"lull.dev/lull/internal/stored/declaration"
)

func TestARuleOnPodsIsNamedBeforeATimeout(t *testing.T) {
	var configuration declaration.WebhookConfiguration
	require.NoError(t, yaml.Unmarshal([]byte(`
webhooks:
- {name: own, clientConfig: &to {service: {namespace: jobs, name: hooks}}}
- {name: pods, clientConfig: *to, rules: [{apiGroups: [""], resources: [pods], operations: [CREATE]}]}`), &configuration))
	operator := declaration.Operator{Namespace: "jobs", Webhooks: []declaration.Webhook{{Service: "hooks"}}}
	require.Contains(t, operator.UnsafeAsleep(configuration), "is asked about pods")
}
