package kube

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	if !ok || isReplaced(err) {
		return false
	}
	status := failure.ErrStatus
	if status.Code == http.StatusNotFound {
		return status.Details != nil && status.Details.Kind == "namespaces"
	}
	refusals := []int32{http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}
	// A webhook may choose any code for its denial.
	return slices.Contains(refusals, status.Code) || strings.Contains(status.Message, "denied the request")
}
