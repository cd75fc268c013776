// Package stored holds what lull keeps in a cluster, and both a function and the
// source read: the record in a function's Leases, and its declaration.
package stored
