package faults_test

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/functiontest/faults"
	"lull.dev/lull/shared/kube"
)

// t stands for the argument of a Test function.
var t *testing.T

// The suite is that of a function which deletes the Namespace preview-1 after an hour.
func Example() {
	faults.Matrix{Suite: reaping}.Run(t)
}

// Tell the matrix what must never happen, what can happen, and how all must end.
func ExampleMatrix() {
	open := func(w *functiontest.World) { w.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: preview-1}}`) }
	faults.Matrix{
		Suite: reaping,
		Safe: func(w *functiontest.World, _ functiontest.Call, before *unstructured.Unstructured) error {
			if w.Now().Sub(before.GetCreationTimestamp().Time) < time.Hour {
				return errors.New("the preview still had time")
			}
			return nil
		},
		Begin: open,
		Moves: []faults.Move{
			{Name: "time passes", Do: func(w *functiontest.World, pick func(int) int) {
				w.Advance(faults.OneOf(pick, 2*time.Hour, time.Minute))
			}},
			{Name: "the preview is opened anew", Do: func(w *functiontest.World, _ func(int) int) {
				w.Remove(kube.Namespaces.Kind, "", "preview-1")
				open(w)
			}},
		},
		Correct: func(w *functiontest.World) {
			namespace := functiontest.Get(w, kube.Namespaces, "", "preview-1")
			if w.Now().Sub(namespace.CreationTimestamp.Time) >= time.Hour && namespace.DeletionTimestamp == nil {
				w.Error("the preview has outlived its time")
			}
		},
	}.Run(t)
}
