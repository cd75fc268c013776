// Package sources reads and writes the events that wake a function: those of
// Knative's ApiServerSource and PingSource. Package quiet sends the same ones.
package sources
