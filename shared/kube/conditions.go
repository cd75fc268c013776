package kube

import (
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FindCondition points at the condition of a type, or is nil. C is
// metav1.Condition, appsv1.DeploymentCondition or any other struct with their
// fields Type, Status and LastTransitionTime.
func FindCondition[C any, S ~string](conditions []C, conditionType S) *C {
	for i := range conditions {
		if fieldNamed(&conditions[i], "Type").String() == string(conditionType) {
			return &conditions[i]
		}
	}
	return nil
}

// IsConditionTrue reports whether the condition of a type is there, with the status True.
func IsConditionTrue[C any, S ~string](conditions []C, conditionType S) bool {
	condition := FindCondition(conditions, conditionType)
	return condition != nil && fieldNamed(condition, "Status").String() == string(metav1.ConditionTrue)
}

// WithConditions sets conditions by their type, in a copy of stored. A condition
// keeps its LastTransitionTime until its Status changes, so that a second pass
// writes nothing. It then takes now, or a time of its own that is not older
// than the stored one.
func WithConditions[C any](stored []C, now time.Time, wanted ...C) []C {
	conditions := slices.Clone(stored)
	for _, next := range wanted {
		current := FindCondition(conditions, fieldNamed(&next, "Type").String())
		if current == nil {
			conditions = append(conditions, *new(C))
			current = &conditions[len(conditions)-1]
		}
		was, is := transitionTime(current), transitionTime(&next)
		sameStatus := fieldNamed(current, "Status").Equal(fieldNamed(&next, "Status"))
		switch {
		case sameStatus && !was.IsZero():
			*is = *was
		case is.IsZero() || is.Before(was):
			*is = metav1.NewTime(now)
		}
		*current = next
	}
	return conditions
}

func transitionTime[C any](condition *C) *metav1.Time {
	return fieldNamed(condition, "LastTransitionTime").Addr().Interface().(*metav1.Time)
}

func fieldNamed[C any](condition *C, name string) reflect.Value {
	field := reflect.ValueOf(condition).Elem().FieldByName(name)
	if !field.IsValid() {
		panic("kube: " + reflect.TypeFor[C]().String() + " is no condition: it lacks the field " + name)
	}
	return field
}
