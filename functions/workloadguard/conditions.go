package workloadguard

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/functions/workloadguard/api"
)

// Condition types.
const (
	available   = "Available"
	progressing = "Progressing"
	degraded    = "Degraded"
	drifted     = "Drifted"
	upgradeable = "Upgradeable"
)

// The reasons for Degraded. Any other on a target is an installer's.
const (
	reasonUnreadable   = "ApplyObjectsError"
	reasonInvalid      = "InvalidGuard"
	reasonCreateFailed = "ApplyOperatorConfig"
	reasonHung         = "RolloutHung"
)

// storedLine is the line of a stored condition that starts with prefix, or empty.
func storedLine(g *api.WorkloadGuard, conditionType, prefix string) string {
	for _, stored := range linesOf(g, conditionType) {
		if strings.HasPrefix(stored, prefix) {
			return stored
		}
	}
	return ""
}

// briefly leaves out an error's text, which may differ each time and would then
// cause a write each time (WG-11). `lull status` and the Warning Event have the text.
func briefly(err error) string {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "no usable answer from the API server"
	}
	brief := strings.TrimSpace(fmt.Sprint(refusal.ErrStatus.Code, " ", refusal.ErrStatus.Reason))
	if cause := causeOf(refusal); cause != "" {
		return brief + ": " + cause
	}
	return brief
}

func causeOf(refusal *apierrors.StatusError) string {
	says := func(text string) bool { return strings.Contains(refusal.ErrStatus.Message, text) }
	details := refusal.ErrStatus.Details
	switch {
	case apierrors.HasStatusCause(refusal, corev1.NamespaceTerminatingCause):
		return "its namespace is terminating"
	case apierrors.IsNotFound(refusal) && details != nil && details.Kind == "namespaces":
		return "its namespace does not exist"
	case says("admission webhook"):
		return "an admission webhook denied it"
	case says("failed calling webhook"):
		return "an admission webhook does not answer"
	case says("ValidatingAdmissionPolicy"):
		return "an admission policy denied it"
	case says("exceeded quota"), says("status unknown for quota"):
		return "a quota does not allow it"
	case apierrors.IsForbidden(refusal) && says("in API group"):
		return "the function's account lacks the permission"
	case apierrors.IsInvalid(refusal):
		return "the manifest is not valid"
	}
	return ""
}

func condition(conditionType string, status metav1.ConditionStatus, reason string, lines []string) api.Condition {
	return api.Condition{Type: conditionType, Status: status, Reason: reason, Message: strings.Join(lines, "\n")}
}

// summary reads like "Available, Progressing (Deploying), not Degraded".
func summary(conditions []api.Condition) string {
	var parts []string
	for _, c := range conditions {
		part := c.Type
		if c.Status != metav1.ConditionTrue {
			part = "not " + part
		}
		if c.Reason != "" {
			part += " (" + c.Reason + ")"
		}
		if c.Type != drifted || c.Status == metav1.ConditionTrue {
			parts = append(parts, part)
		}
	}
	return "the workloads are " + strings.Join(parts, ", ")
}
