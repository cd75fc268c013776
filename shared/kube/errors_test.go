package kube_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/shared/kube"
)

func TestOnlyARefusalThatEndsByItselfIsTransient(t *testing.T) {
	for message, transient := range map[string]bool{
		"exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2": true,
		"status unknown for quota: team, resources: pods":                        true,
		"not yet ready to handle request":                                        true,
		"no PriorityClass with name high was found":                              false,
		`User "u" cannot create resource "pods"`:                                 false,
	} {
		err := apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New(message))
		require.True(t, kube.IsRefused(err), message)
		require.Equal(t, transient, failure.IsTransient(err), message)
	}
}
