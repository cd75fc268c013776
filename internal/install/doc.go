// Package install turns lull.yaml into objects: the file's format, manifests,
// Knative's types and func.yaml.
package install
