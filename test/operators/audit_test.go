package operators

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// auditLog is an API server's own record of one user's requests, refused ones too.
type auditLog struct {
	path        string
	serverFlags []string
}

func newAuditLog(t *testing.T, user string) auditLog {
	policy := writeFile(t, "policy.yaml", fmt.Sprintf(`
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, users: [%q], omitStages: [ResponseStarted, ResponseComplete]}]
`, user))
	path := filepath.Join(t.TempDir(), "audit.log")
	return auditLog{path, []string{"--audit-policy-file=" + policy, "--audit-log-path=" + path}}
}

// verbs are those that the user has tried, sorted.
func (a auditLog) verbs(t *testing.T) []string {
	verbs := sets.New[string]()
	for line := range bytes.Lines(readFile(t, a.path)) {
		var event struct {
			Verb string `json:"verb"`
		}
		require.NoError(t, json.Unmarshal(line, &event))
		verbs.Insert(event.Verb)
	}
	return sets.List(verbs)
}
