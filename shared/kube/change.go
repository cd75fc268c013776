package kube

import "encoding/json"

// Verb is what a change does to its object.
type Verb string

// The verbs of a Kubernetes write. A write outside Kubernetes uses them too.
const (
	Create Verb = "create"
	Patch  Verb = "patch"
	Delete Verb = "delete"
)

// Change is one write, made or held back. Its JSON is part of the
// dev.lull.reconciled event and of `lull plan -o json`.
type Change struct {
	Verb        Verb    `json:"verb"`
	Object      Ref     `json:"object"`
	Subresource string  `json:"subresource,omitempty"`
	Fields      []Field `json:"fields,omitempty"`
	Reason      string  `json:"reason"`
	// Held is true when the write was reported and not made.
	Held bool `json:"held,omitempty"`
}

// Field is one difference. From is absent for an added field, and To for a
// removed one. Secrets, known or likely, are masked in what [Client.Changes] returns.
type Field struct {
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// TextField is a Field between two strings, where "" stands for absent.
func TextField(path, from, to string) Field {
	field := Field{Path: path}
	if from != "" {
		field.From = mustJSON(from)
	}
	if to != "" {
		field.To = mustJSON(to)
	}
	return field
}
