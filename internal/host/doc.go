// Package host runs someone else's operator: its sandbox, its image and manifests,
// and the copy of a cluster that it is given.
package host
