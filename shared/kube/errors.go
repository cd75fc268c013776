package kube

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/failure"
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
	case isDenial(status.ErrStatus) && seemsToTellOfTheObject(status):
		status.ErrStatus.Code, status.ErrStatus.Reason = http.StatusForbidden, metav1.StatusReasonForbidden
	case status.ErrStatus.Code == http.StatusNotFound && (details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)):
		return &MissingKindError{kind}
	case apierrors.IsInvalid(err) && details != nil:
		// A refusal quotes what it refuses: a value, a whole struct or a diff.
		for _, cause := range details.Causes {
			if mayQuoteSecret(cause) || (kind.isSecret() && mayQuoteData(cause)) {
				status.ErrStatus.Message = strings.ReplaceAll(status.ErrStatus.Message, cause.Message, string(cause.Type))
			}
		}
	}
	return err
}

// seemsToTellOfTheObject holds for the answers after which a function takes its
// write for done, or starts again.
func seemsToTellOfTheObject(err *apierrors.StatusError) bool {
	return err.ErrStatus.Code == http.StatusNotFound || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err)
}

func mayQuoteSecret(cause metav1.StatusCause) bool {
	quotesValues := strings.ContainsAny(cause.Message, "{\n") && strings.Contains(strings.ToLower(cause.Message), `value"`)
	return quotesValues || redact.Path(cause.Field) || redact.Text(cause.Message) != cause.Message
}

// mayQuoteData recognises a Secret that the server could not decode, or a value
// that it could not parse, of which it quotes a part.
func mayQuoteData(cause metav1.StatusCause) bool {
	return cause.Field == "patch" || strings.Contains(cause.Message, "<secret contents redacted>")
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
// otherwise. Of joined errors it keeps those that are not NotFound.
func IgnoreNotFound(err error) error {
	gone, rest := failure.Split(err, isNotFound)
	if len(gone) == 0 {
		return err
	}
	var joined error
	for _, branch := range rest {
		if joined != nil {
			// Not errors.Join, since a reply shows only an error's first line.
			branch = fmt.Errorf("%w; %w", joined, branch)
		}
		joined = branch
	}
	return joined
}

func isNotFound(err error) bool {
	_, ok := err.(apierrors.APIStatus)
	return ok && apierrors.IsNotFound(err)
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
