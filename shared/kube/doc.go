// Package kube is the only way a function reads and writes the cluster.
//
// Reads are live and consistent: there is no cache. Every write carries a
// precondition and is recorded as a [Change]. In a plan the write is held
// back, and later reads by the same [Client] show it as if it had been made,
// so a function needs no flag of its own to be planned.
//
// The package has no scheme and no discovery, because a function pays for
// both at every cold start. A [Resource] states what it needs to know: declare
// one with [BuiltIn] or [Custom]. [Resource.Ensure] keeps an owner's children.
package kube
