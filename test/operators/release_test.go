package operators

import (
	"fmt"
	"strings"
	"testing"
)

const releaseImage = "example.invalid/manager:v1"

const releaseManifests = `
apiVersion: v1
kind: ConfigMap
metadata: {name: manager-config}
data: {config.yaml: %q}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager}
spec:
  selector: {matchLabels: {app: manager}}
  template:
    metadata: {labels: {app: manager}}
    spec:
      containers:
        - name: manager
          image: %s
          args: [--config=/etc/manager/config.yaml]
          volumeMounts: [{name: config, mountPath: /etc/manager}]
      volumes: [{name: config, configMap: {name: manager-config}}]
`

// release is a file of manifests: its CRDs, and a Deployment that mounts its configuration.
func (u *upstream) release(t *testing.T) (path string) {
	documents := []string{fmt.Sprintf(releaseManifests, u.config(), releaseImage)}
	for _, crd := range u.crdFiles(t) {
		documents = append(documents, string(readFile(t, crd)))
	}
	return writeFile(t, "release.yaml", strings.Join(documents, "---\n"))
}
