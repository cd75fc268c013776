// Package base holds text, paths, redaction, processes and kubeconfigs. Its
// packages know nothing of functions, and import no other part of lull.
package base
