package functiontest_test

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

// t stands for the argument of a Test function.
var t *testing.T

// The function expire deletes each ConfigMap with the label temporary once it is an hour old.
func Example() {
	suite := functiontest.Suite{Function: expire, Scenarios: []functiontest.Scenario{{
		Name: "an old draft is deleted",
		Run: func(w *functiontest.World) {
			w.Apply(`
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shop, name: draft, labels: {temporary: "true"}}`)
			w.Advance(time.Hour)
			w.Event(function.Add, kube.ConfigMaps.Kind, "shop", "draft").Succeeded().Wrote("delete configmaps shop/draft")
		},
	}}}
	suite.Run(t)
}

func ExampleWorld_Wake() {
	w := functiontest.Suite{Function: expire}.NewWorld(t)
	w.Configure("EXPIRE_LIFETIME", "10m")
	w.Apply(draft)

	w.Sweep().Succeeded().WroteNothing()
	w.RequireTimer("shop/draft", 10*time.Minute)

	w.Wake().Succeeded().Wrote("delete configmaps shop/draft")
	w.RequireNoTimer("shop/draft")
}

// Someone replaces the ConfigMap between the function's read and its write.
func ExampleWorld_Before() {
	w := functiontest.Suite{Function: expire}.NewWorld(t)
	w.Apply(draft)
	w.Advance(time.Hour)

	w.Before(functiontest.Call{Verb: "delete"}, func() {
		w.Remove(kube.ConfigMaps.Kind, "shop", "draft")
		w.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: draft}}`)
	})
	w.Sweep()

	if functiontest.Get(w, kube.ConfigMaps, "shop", "draft") == nil {
		w.Error("the successor was deleted")
	}
}

func ExampleWorld_Refuse() {
	w := functiontest.Suite{Function: expire}.NewWorld(t)
	w.Apply(draft)
	w.Advance(time.Hour)

	w.Refuse(functiontest.Call{Verb: "get", Resource: "configmaps"}, http.StatusInternalServerError)
	w.Sweep().Retryable("ConfigMap shop/draft").WroteNothing()

	w.Heal()
	w.Sweep().Succeeded().Wrote("delete configmaps shop/draft")
}

func ExampleEdit() {
	w := functiontest.Suite{Function: expire}.NewWorld(t)
	w.Apply(draft)
	w.Advance(time.Hour)

	functiontest.Edit(w, kube.ConfigMaps, "shop", "draft", func(kept *corev1.ConfigMap) { delete(kept.Labels, "temporary") })
	w.Event(function.Update, kube.ConfigMaps.Kind, "shop", "draft").Succeeded().WroteNothing()
}
