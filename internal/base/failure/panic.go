package failure

import (
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
)

const maxFrames = 32

// panicError's text is one line, since it goes into replies and records.
type panicError struct{ text, stack string }

func (e *panicError) Error() string { return e.text }

// Recover turns a panic in run into an error that names its file and line.
func Recover(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			place, stack := whereItPanicked()
			err = &panicError{fmt.Sprintf("panic at %s: %v", place, cause), stack}
		}
	}()
	return run()
}

// whereItPanicked lists the calls from the panic up to [Recover], whose deferred function calls it.
func whereItPanicked() (place, stack string) {
	const ownFrames = 3 // runtime.Callers, this function and the deferred one.
	callers := make([]uintptr, maxFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for frame, more := frames.Next(); more && !strings.HasSuffix(frame.Function, "/failure.Recover"); frame, more = frames.Next() {
		if strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/") {
			continue
		}
		if place == "" {
			place = fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
		stack += fmt.Sprintf("%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
	}
	return place, stack
}

// Stack gives the calls that led to the first panic in err, in whole lines, or "" if it has none. It holds no values.
func Stack(err error) string {
	if panicked, ok := errors.AsType[*panicError](err); ok {
		return panicked.stack
	}
	return ""
}
