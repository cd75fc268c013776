package kube_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"lull.dev/lull/shared/kube"
)

func TestEveryBuiltInKindIsDeclaredAsTheServerServesIt(t *testing.T) {
	w := newWorld(t)
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(w.Config).ServerGroupsAndResources()
	require.NoError(t, err)
	checked := 0
	for _, list := range lists {
		for _, served := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind)
			goType, builtIn := scheme.Scheme.AllKnownTypes()[kind]
			if !builtIn || strings.Contains(served.Name, "/") {
				continue
			}
			want := kube.Kind{Group: kind.Group, Version: kind.Version, Name: kind.Kind, Plural: served.Name, Namespaced: served.Namespaced}
			require.Equal(t, want, kube.BuiltInKind(goType))
			checked++
		}
	}
	require.Greater(t, checked, 50)
	require.Equal(t, kube.Secrets, kube.BuiltIn[corev1.Secret]())
	require.Equal(t, kube.Services, kube.BuiltIn[corev1.Service]())
	require.Equal(t, kube.Namespaces, kube.BuiltIn[corev1.Namespace]())
}

func TestABadDeclarationNamesItsCause(t *testing.T) {
	for cause, declare := range map[string]func(){
		"use kube.Custom":          func() { kube.BuiltIn[Proxy]() },
		"embeds metav1.ObjectMeta": func() { kube.BuiltIn[*corev1.Pod]() },
		"not a group and version":  func() { kube.Custom[Proxy]("example.com", "proxies", kube.Namespaced) },
		"not a plural":             func() { kube.Custom[Proxy]("example.com/v1", "proxies.example.com", kube.Namespaced) },
	} {
		func() {
			defer func() { require.Contains(t, recover(), cause) }()
			declare()
		}()
	}
}
