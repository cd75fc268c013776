package kube

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/redact"
)

// MissingKindError means that the server does not serve a kind at all. It is
// deliberately not a NotFound, so that it is never read as "the object is gone".
type MissingKindError struct{ Kind Kind }

func (e *MissingKindError) Error() string {
	return fmt.Sprintf("the cluster does not serve %s (%s): install its CRD", e.Kind, e.Kind.Version)
}

// IsMissingKind reports whether err is or wraps a [MissingKindError].
func IsMissingKind(err error) bool {
	_, missing := errors.AsType[*MissingKindError](err)
	return missing
}

// explain corrects the API errors that would mislead a function or leak.
func explain(kind Kind, err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	details := status.ErrStatus.Details
	switch {
	case status.ErrStatus.Code == http.StatusNotFound && (details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)):
		return &MissingKindError{kind}
	case apierrors.IsInvalid(err) && details != nil:
		// A refusal quotes what it refuses: a value, a whole struct or a diff.
		for _, cause := range details.Causes {
			if redact.Path(cause.Field) || redact.Text(cause.Message) != cause.Message || strings.ContainsAny(cause.Message, "{\n") && strings.Contains(strings.ToLower(cause.Message), `value"`) {
				status.ErrStatus.Message = strings.ReplaceAll(status.ErrStatus.Message, cause.Message, string(cause.Type))
			}
		}
	}
	return err
}

// isReplaced recognises a patch that met a newer object of the same name. The
// server answers that with 422, as if we had tried to edit the UID.
func isReplaced(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return false
	}
	return slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		return cause.Field == "metadata.uid"
	})
}

// IgnoreNotFound is nil for a write whose object had already gone, and err
// otherwise.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// IsTransient reports whether the same call may well succeed unchanged: it was
// throttled, timed out, got no answer or met a server fault.
func IsTransient(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err != nil
	}
	return !slices.Contains([]int32{
		http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
	}, status.ErrStatus.Code)
}
