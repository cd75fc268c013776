// Package local runs lull on this machine: a control plane, the runner behind
// `lull up`, and stand-in CRDs.
package local
