// Package runtime holds what runs in a function's pod or in the source's: the
// engine, the record, the receiver, authentication, dead letters and telemetry.
// It imports no group but base.
package runtime
