package receiver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/uuid"

	"lull.dev/lull/internal/base/ceheader"
	"lull.dev/lull/internal/base/failure"
	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/internal/runtime/engine"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

const (
	// A Broker's dispatcher crashes when it dead-letters a much longer error.
	maxErrorBytes = 500
	// A reply goes back into the Broker, and Kafka takes 1 MiB by default.
	maxReplyBytes = 900 << 10
)

const openNote = "anyone can call this function, so its reply has no fields or reasons: see them with the plan and history commands, or turn authentication on"

// Refusal is an error with a status of its own.
type Refusal struct {
	Status int
	Cause  string
}

func (r *Refusal) Error() string { return r.Cause }

func refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// publishesReply reports whether the sender will pass the reply on, to readers
// who may have no right to the objects. Knative's Brokers and channels say so
// with "Prefer: reply".
func publishesReply(request http.Header) bool {
	for preference := range strings.SplitSeq(strings.Join(request.Values("Prefer"), ","), ",") {
		if strings.EqualFold(strings.TrimSpace(preference), "reply") {
			return true
		}
	}
	return false
}

func (rc *receiver) answer(
	ctx context.Context, w http.ResponseWriter, request http.Header, delivery Delivery, results []engine.Result, err error,
) (status int) {
	if err != nil {
		return answerError(w, err)
	}
	done := report.Of(results)
	if len(done.Changes) == 0 {
		// A Broker takes any other body than a CloudEvent for a failure.
		if rc.Serves != "" {
			w.Header().Set(NoteHeader, redact.Clip(rc.whyNothing(delivery), maxErrorBytes))
		}
		w.WriteHeader(http.StatusNoContent)
		return http.StatusNoContent
	}
	switch {
	case publishesReply(request):
		done = done.WithoutValues()
	case rc.Open:
		done = done.WithoutValues()
		done.Notes = []report.Note{{Function: done.Changes[0].Function, Text: openNote}}
	}
	reply := event.New()
	reply.SetID(uuid.NewString())
	reply.SetType(report.EventType)
	reply.SetSource("lull.dev/" + done.Changes[0].Function)
	reply.SetSubject(redact.Clip(delivery.Hint.String(), 400))
	reply.SetTime(time.Now().UTC())
	if err := reply.SetData(event.ApplicationJSON, done.Limit(maxReplyBytes)); err != nil {
		return answerError(w, err)
	}
	_ = cehttp.WriteResponseWriter(ctx, binding.ToMessage(&reply), http.StatusOK, encodingWriter{w}) // The sender has gone.
	return http.StatusOK
}

// whyNothing explains an answer with no changes. It tells nothing that the sender did not send, but for who answers.
func (rc *receiver) whyNothing(delivery Delivery) string {
	hint := delivery.Hint
	switch {
	case hint.IsUnrelated():
		return sources.ExplainType(delivery.Event.Type())
	case hint.Function != "" && !strings.Contains(","+rc.Serves, ","+hint.Function+"="):
		return fmt.Sprintf("the event is for %.60q, and this is %s", hint.Function, rc.Serves)
	case rc.Watches != nil && !rc.Watches(hint):
		return fmt.Sprintf("nothing here watches %s: check its apiVersion, kind and namespace", hint.Object)
	}
	return "no change to report for " + hint.String()
}

// encodingWriter encodes the attributes that the SDK has put in the header.
type encodingWriter struct{ http.ResponseWriter }

func (w encodingWriter) WriteHeader(status int) {
	ceheader.Encode(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func answerError(w http.ResponseWriter, err error) (status int) {
	status = http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		status = refusal.Status
	} else if function.IsPermanent(err) {
		status = http.StatusUnprocessableEntity
	}
	http.Error(w, redact.Cause(err, maxErrorBytes), status)
	return status
}

func logInvocation(ctx context.Context, log *slog.Logger, delivery Delivery, results []engine.Result, status int, took time.Duration, err error) {
	const shown = 20
	var functions, keys, changes, notes []string
	count := 0
	for _, result := range results {
		functions = append(functions, result.Function)
		keys = append(keys, result.Keys...)
		count += len(result.Changes)
		for _, change := range result.Changes[:min(len(result.Changes), shown)] {
			changes = append(changes, report.Line(change))
		}
		for _, note := range result.Notes[:min(len(result.Notes), shown)] {
			notes = append(notes, redact.Text(note))
		}
	}
	attrs := []slog.Attr{
		slog.String("event", redact.Clip(delivery.Hint.ID, 128)),
		slog.String("function", strings.Join(functions, ",")),
		slog.String("key", strings.Join(keys[:min(len(keys), shown)], ",")),
		slog.Int("status", status),
		slog.Int("changes", count),
		slog.Int64("ms", took.Milliseconds()),
	}
	if delivery.DryRun {
		attrs = append(attrs, slog.Bool("dryRun", true))
	}
	if count > 0 {
		attrs = append(attrs, slog.Any("changed", changes))
	}
	if len(notes) > 0 {
		attrs = append(attrs, slog.Any("notes", notes))
	}
	level := slog.LevelInfo
	// Such wakes come every few seconds while an operator runs.
	if delivery.Hint.Timer && delivery.Hint.Follows != "" && count == 0 {
		level = slog.LevelDebug
	}
	if err != nil {
		level, attrs = slog.LevelError, append(attrs, slog.String("error", redact.Text(err.Error())))
	}
	if stack := failure.Stack(err); stack != "" {
		attrs = append(attrs, slog.String("stack", stack))
	}
	log.LogAttrs(ctx, level, "invocation", attrs...)
}
