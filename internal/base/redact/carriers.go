package redact

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
)

// Value gives a copy of decoded JSON with the learnt values masked, in its keys
// too, and reports whether there were any.
func (s *Secrets) Value(value any) (masked any, hid bool) {
	switch value := value.(type) {
	case string:
		text := s.Text(value)
		return text, text != value
	case json.Number, int64, float64:
		if text := fmt.Sprint(value); s.Text(text) != text {
			return Mask, true
		}
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			name := s.Name(key)
			item, found := s.Value(item)
			fields[name], hid = item, hid || found || name != key
		}
		return fields, hid
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			item, found := s.Value(item)
			items[i], hid = item, hid || found
		}
		return items, hid
	}
	return value, false
}

// Name is [Secrets.Text] for a key or a field's path, where a word is no value.
func (s *Secrets) Name(name string) string {
	const joint = "_"
	// Each part stands alone, since [name=web] would otherwise look like a value.
	if at := strings.LastIndex(name, "[name="); at >= 0 && s.Text(name) != name {
		if item, rest, closed := strings.Cut(name[at+len("[name="):], "]"); closed {
			return s.Name(name[:at]) + "[name=" + s.Name(item) + "]" + s.Name(rest)
		}
	}
	masked := s.Text(joint + name + joint)
	if len(masked) < 2 || masked[:1] != joint || masked[len(masked)-1:] != joint {
		return Mask
	}
	return masked[1 : len(masked)-1]
}

// Change masks both sides of a changed field, each of which is JSON or nil. What a
// secret replaces is most likely its earlier value, so that is masked whole.
func (s *Secrets) Change(from, to json.RawMessage) (maskedFrom, maskedTo json.RawMessage) {
	if s.IsEmpty() {
		return from, to
	}
	maskedFrom, _ = s.encoded(from)
	maskedTo, hid := s.encoded(to)
	if hid && from != nil {
		maskedFrom = json.RawMessage(strconv.Quote(Mask))
	}
	return maskedFrom, maskedTo
}

func (s *Secrets) encoded(data json.RawMessage) (masked json.RawMessage, hid bool) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return data, false
	}
	if value, hid = s.Value(value); hid {
		data, _ = json.Marshal(value) // It came from JSON.
	}
	return data, hid
}

// Error masks the text of err, which it wraps.
func (s *Secrets) Error(err error) error {
	if err == nil || s.IsEmpty() {
		return err
	}
	if text := s.Text(err.Error()); text != err.Error() {
		return maskedError{text, err}
	}
	return err
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// Logger masks, in each record, the values that have been learnt by then.
func (s *Secrets) Logger(log *slog.Logger) *slog.Logger {
	return slog.New(handler{log.Handler(), s})
}

type handler struct {
	next    slog.Handler
	secrets *Secrets
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, h.secrets.Text(record.Message), record.PC)
	for attr := range record.Attrs {
		masked.AddAttrs(h.mask(attr))
	}
	return h.next.Handle(ctx, masked)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.next.WithAttrs(h.maskAll(attrs)), h.secrets}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.next.WithGroup(name), h.secrets}
}

func (h handler) maskAll(attrs []slog.Attr) []slog.Attr {
	attrs = slices.Clone(attrs)
	for i, attr := range attrs {
		attrs[i] = h.mask(attr)
	}
	return attrs
}

// mask tries both forms of a value, since the next handler may print either.
func (h handler) mask(attr slog.Attr) slog.Attr {
	if h.secrets.IsEmpty() {
		return attr
	}
	value := attr.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		return slog.GroupAttrs(attr.Key, h.maskAll(value.Group())...)
	}
	forms := []string{value.String()}
	if value.Kind() == slog.KindAny {
		data, _ := json.Marshal(value.Any()) // What has no JSON is not printed as JSON.
		forms = []string{string(data), value.String()}
	}
	for _, form := range forms {
		if masked := h.secrets.Text(form); masked != form {
			return slog.String(attr.Key, masked)
		}
	}
	return attr
}
