// Package adapter runs a controller-runtime program as a function. shared/adapt
// is its front.
//
// The program gets a real manager, whose cache reads live (livecache) and whose
// transport sees every write (intercept), and holds it back in a plan (overlay).
// Its controllers start their sources and never their workers. An event's object
// goes through their handlers, what they queue becomes the engine's keys, and the
// engine calls Reconcile.
package adapter
