// Package install turns lull.yaml into objects: the file's format, manifests,
// Knative's types and func.yaml. It imports base and runtime.
package install
