// Package function is how a function is declared: what it watches, what it may
// do, its settings, and how it reconciles a key. Manifests, the local runner,
// the quiet source and `lull doctor` all follow from that one declaration.
//
// A function sees no HTTP and no CloudEvent, and remembers nothing between
// calls. docs/guides/write-a-function.md walks through an example.
package function
