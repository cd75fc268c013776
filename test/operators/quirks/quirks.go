package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var quirks = map[string]func(program) error{
	"echo":      func(p program) error { return p.complete(p.controller(), p.echo) },
	"updates":   func(p program) error { return p.complete(p.controller(updatesOnly), p.echo) },
	"events":    func(p program) error { return p.complete(p.controller(noteEvents), p.echo) },
	"clock":     program.clock,
	"table":     program.table,
	"annotated": program.annotated,
	"owner":     program.owner,
	"parents":   program.parents,
	"neighbors": program.neighbors,
	"extras":    program.extras,
	"clients":   program.clients,
	"webhooks":  program.webhooks,
}

type program struct {
	manager ctrl.Manager
	client.Client
}

// work is the reconcile of an object that exists.
type work func(context.Context, *corev1.ConfigMap) (ctrl.Result, error)

func (p program) controller(filters ...predicate.Predicate) *builder.Builder {
	return ctrl.NewControllerManagedBy(p.manager).For(&corev1.ConfigMap{}, builder.WithPredicates(filters...))
}

func (p program) complete(controller *builder.Builder, do work) error {
	return controller.Complete(reconcile.AsReconciler(p.Client, do))
}

func (do work) Reconcile(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
	return do(ctx, object)
}

// set stores one result.
func (p program) set(ctx context.Context, object *corev1.ConfigMap, key, value string) (ctrl.Result, error) {
	if object.Data[key] == value {
		return ctrl.Result{}, nil
	}
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{key: value}})
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, client.IgnoreNotFound(p.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}

var updatesOnly = predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }}

func in(object client.Object) string { return object.(*corev1.ConfigMap).Data["in"] }

var noteEvents = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool {
		note("create", e.Object.GetName(), in(e.Object))
		return true
	},
	UpdateFunc: func(e event.UpdateEvent) bool {
		if in(e.ObjectOld) != in(e.ObjectNew) {
			note("update", e.ObjectNew.GetName(), in(e.ObjectOld), in(e.ObjectNew))
		}
		return true
	},
	DeleteFunc: func(e event.DeleteEvent) bool {
		note("delete", e.Object.GetName(), in(e.Object))
		return true
	},
}

// echo copies in to out. The object may say how long that takes, name a Secret that
// it needs and does not watch, or name one whose absence is a crash.
func (p program) echo(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
	if object.Data["out"] == in(object) {
		return ctrl.Result{}, nil
	}
	note("begin", object.Name)
	ctrl.LoggerFrom(ctx).Info("a line at level 0")
	ctrl.LoggerFrom(ctx).V(1).Info("a line at level 1")
	if name := object.Data["needs"]; name != "" {
		if err := p.manager.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: name}, &corev1.Secret{}); err != nil {
			return ctrl.Result{}, err
		}
	}
	if object.Data["crashes"] != "" && p.Create(ctx, childOf(object)) == nil {
		os.Exit(3)
	}
	takes, _ := time.ParseDuration(object.Data["takes"]) // Most have none.
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		note("cancelled", object.Name)
		return ctrl.Result{}, ctx.Err()
	}
	return p.set(ctx, object, "out", in(object))
}

// clock acts at a time of day, and stores how late it was.
func (p program) clock() error {
	return p.complete(p.controller(), func(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
		at, err := time.Parse(time.RFC3339Nano, object.Data["at"])
		if err != nil || object.Data["late"] != "" {
			return ctrl.Result{}, err
		}
		if wait := time.Until(at); wait > 0 {
			note("waits", object.Name)
			return ctrl.Result{RequeueAfter: wait}, nil
		}
		note("due", object.Name, "running:", started.Before(at))
		return p.set(ctx, object, "late", time.Since(at).String())
	})
}

// table looks a name up in memory, which a handler fills.
func (p program) table() error {
	var known sync.Map
	fill := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, secret client.Object) []ctrl.Request {
		known.Store(secret.GetName(), true)
		note("knows", secret.GetName())
		return nil
	})
	return p.complete(p.controller().Watches(&corev1.Secret{}, fill), func(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
		_, found := known.Load(in(object))
		return p.set(ctx, object, "out", fmt.Sprint(found))
	})
}

const parentAnnotation = "parent"

func childOf(parent client.Object) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: parent.GetNamespace(), Name: parent.GetName(), Annotations: map[string]string{parentAnnotation: parent.GetName()},
	}}
}

var toParent = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: child.GetAnnotations()[parentAnnotation]}}}
})

// annotated keeps a child for each object with an annotation, and looks at no other.
func (p program) annotated() error {
	wants := func(object client.Object) bool { return object.GetAnnotations()["wants"] != "" }
	filter := predicate.NewPredicateFuncs(wants)
	filter.UpdateFunc = func(e event.UpdateEvent) bool { return wants(e.ObjectOld) || wants(e.ObjectNew) }
	return p.complete(p.controller(filter), func(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
		if wants(object) {
			return ctrl.Result{}, client.IgnoreAlreadyExists(p.Create(ctx, childOf(object)))
		}
		return ctrl.Result{}, client.IgnoreNotFound(p.Delete(ctx, childOf(object)))
	})
}

// owner keeps a child, whose annotation names its parent. A restart alone repairs nothing.
func (p program) owner() error {
	controller := p.controller(updatesOnly).Watches(&corev1.Secret{}, toParent)
	return p.complete(controller, func(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
		return ctrl.Result{}, client.IgnoreAlreadyExists(p.Create(ctx, childOf(object)))
	})
}

// parents counts the children that name each parent. A restart alone does not reach one that has none.
func (p program) parents() error {
	return p.complete(p.controller(updatesOnly).Watches(&corev1.Secret{}, toParent), p.countChildren)
}

func (p program) countChildren(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
	var secrets corev1.SecretList
	if err := p.List(ctx, &secrets, client.InNamespace(object.Namespace)); err != nil {
		return ctrl.Result{}, err
	}
	children := 0
	for _, secret := range secrets.Items {
		if secret.Annotations[parentAnnotation] == object.Name {
			children++
		}
	}
	return p.set(ctx, object, "out", fmt.Sprint(children))
}

// neighbors maps a child to every object of its namespace, by a list.
func (p program) neighbors() error {
	toNeighbors := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, child client.Object) (requests []ctrl.Request) {
		var objects corev1.ConfigMapList
		if err := p.List(ctx, &objects, client.InNamespace(child.GetNamespace())); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "unable to list")
		}
		for _, object := range objects.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&object)})
		}
		return requests
	})
	return p.complete(p.controller().Watches(&corev1.Secret{}, toNeighbors), p.countChildren)
}
