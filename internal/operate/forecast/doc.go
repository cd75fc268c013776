// Package forecast says how much functions would sleep: it has the model of how
// long Knative keeps a pod, and samples a cluster's changes to feed it.
package forecast
