package kube

import "lull.dev/lull/internal/base/ownership"

// NotingOwn gives a client that shares c's record, and calls note for each of
// lull's own objects that one of its lists finds. The engine keeps those out of a sweep.
func (c *Client) NotingOwn(note func(Ref)) *Client {
	noting := *c
	noting.noteOwn = note
	return &noting
}

func (r Resource[T]) noteIfOwn(c *Client, object *T) {
	if c.noteOwn != nil && ownership.IsOwn(metaOf(object).GetLabels()) {
		c.noteOwn(r.refOf(object))
	}
}
