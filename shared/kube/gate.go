package kube

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gate stands between a client and the cluster. It is called for each write
// that is not held back, with secrets unmasked, and either calls write or
// returns an error. lull's brake is one.
type Gate func(ctx context.Context, change Change, write func() error) error

// Through gives a client that shares c's record, and passes its writes through gate.
func (c *Client) Through(gate Gate) *Client {
	gated := *c
	gated.gate = gate
	return &gated
}

func (c *Client) throughGate(ctx context.Context, change Change, write func() error) error {
	if c.gate == nil {
		return write()
	}
	return c.gate(ctx, change, write)
}

// IsRefused reports whether the server turned a write down for a cause that
// lasts: RBAC, validation, an admission webhook or policy, a quota, or a
// namespace that is missing or terminating. Conflicts and faults are not refusals.
func IsRefused(err error) bool {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	status := failure.ErrStatus
	switch {
	case isDenial(status):
		return true
	case status.Code == http.StatusNotFound:
		return status.Details != nil && status.Details.Kind == "namespaces"
	}
	refusals := []int32{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	return slices.Contains(refusals, status.Code) && !isReplaced(err)
}

// isDenial recognises the refusals that only their message gives away. A webhook
// chooses its own code and reason, and a scope that lacks a quota is answered with 500.
func isDenial(status metav1.Status) bool {
	return strings.HasPrefix(status.Message, `admission webhook "`) ||
		strings.HasPrefix(status.Message, "insufficient quota to match these scopes")
}
