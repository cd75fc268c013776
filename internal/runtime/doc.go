// Package runtime holds what runs in a pod: the engine, the receiver,
// authentication, dead letters, telemetry, and the start of a function or the source.
package runtime
