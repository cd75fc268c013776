package failure

import (
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsTransient reports whether the same API call may well succeed unchanged: it was
// throttled, timed out, got no answer, met a server fault or a full quota, or came
// before admission was ready for it. Joined errors are transient if any of them is.
func IsTransient(err error) bool {
	return !All(err, isLasting)
}

// passingCauses end by themselves. Only the message tells them from any other 403.
var passingCauses = []string{
	"exceeded quota",                  // Pods that are ending free it.
	"status unknown for quota",        // A new quota has yet to be counted.
	"not yet ready to handle request", // The API server has just started.
	"cannot find RESTMapping",         // Admission learns of an owner's new CRD within 30 s.
}

func isLasting(err error) bool {
	status, ok := err.(*apierrors.StatusError) //nolint:errorlint // All unwraps.
	if !ok {
		return false
	}
	if status.ErrStatus.Code == http.StatusForbidden {
		return !slices.ContainsFunc(passingCauses, func(cause string) bool { return strings.Contains(status.ErrStatus.Message, cause) })
	}
	return slices.Contains([]int32{
		http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	}, status.ErrStatus.Code)
}
