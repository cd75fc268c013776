package adapt

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/go-logr/logr"
)

// report is a line that lull reads. Its names and its level are controller-runtime's.
type report struct {
	Level           int    `json:"level"`
	Message         string `json:"msg"`
	Controller      string `json:"controller,omitempty"`
	ControllerGroup string `json:"controllerGroup,omitempty"`
	ControllerKind  string `json:"controllerKind,omitempty"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
	ReconcileID     string `json:"reconcileID,omitempty"`
	Error           string `json:"error,omitempty"`
	Source          string `json:"source,omitempty"`
}

// with takes the values that a report has a place for.
func (r report) with(keysAndValues []any) report {
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		if field := r.field(keysAndValues[i]); field != nil {
			*field = fmt.Sprint(keysAndValues[i+1])
		}
	}
	return r
}

func (r *report) field(key any) *string {
	switch key {
	case "controller":
		return &r.Controller
	case "controllerGroup":
		return &r.ControllerGroup
	case "controllerKind":
		return &r.ControllerKind
	case "namespace":
		return &r.Namespace
	case "name":
		return &r.Name
	case "reconcileID":
		return &r.ReconcileID
	case "source":
		return &r.Source
	}
	return nil
}

// write makes one call, so that lines of several workers do not mix.
func (r report) write() {
	r.Level = 5
	line, _ := json.Marshal(r) // It holds only strings and a number.
	fmt.Fprintf(os.Stderr, "lull-report %s\n", line)
}

func isReported(message string) bool {
	switch message {
	case "Starting EventSource", "Starting workers", "Reconciling", "Reconcile successful", "Reconcile done, requeueing", "Reconciler error":
		return true
	}
	return strings.HasPrefix(message, "Reconcile done, requeueing after ")
}

// calledByController reports whether controller-runtime's own controller is
// logging. A reconciler has the same logger, and may use the same words and level.
func calledByController() bool {
	var callers [8]uintptr
	// Callers, this function and the sink's method are skipped.
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "github.com/go-logr/logr.") {
			return strings.HasPrefix(frame.Function, "sigs.k8s.io/controller-runtime/pkg/internal/controller.")
		}
	}
}

// reportingSink writes reports, and passes on to the operator's sink all that it would have got.
type reportingSink struct {
	own    logr.LogSink
	values report
}

func withReports(logger logr.Logger) logr.Logger {
	// The root logger of controller-runtime takes no call depth, but those made from it do.
	return logger.WithSink(reportingSink{own: logger.WithValues().WithCallDepth(1).GetSink()})
}

// Init does nothing, since the operator's sink has had its own.
func (reportingSink) Init(logr.RuntimeInfo) {}

func (s reportingSink) Enabled(level int) bool { return s.own.Enabled(level) || calledByController() }

func (s reportingSink) Info(level int, message string, keysAndValues ...any) {
	if isReported(message) && calledByController() {
		s.values.Message = message
		s.values.with(keysAndValues).write()
	}
	if s.own.Enabled(level) {
		s.own.Info(level, message, keysAndValues...)
	}
}

func (s reportingSink) Error(err error, message string, keysAndValues ...any) {
	if isReported(message) && calledByController() {
		s.values.Message, s.values.Error = message, fmt.Sprint(err)
		s.values.with(keysAndValues).write()
	}
	s.own.Error(err, message, keysAndValues...)
}

func (s reportingSink) WithValues(keysAndValues ...any) logr.LogSink {
	return reportingSink{s.own.WithValues(keysAndValues...), s.values.with(keysAndValues)}
}

func (s reportingSink) WithName(name string) logr.LogSink {
	return reportingSink{s.own.WithName(name), s.values}
}

func (s reportingSink) WithCallDepth(depth int) logr.LogSink {
	if own, ok := s.own.(logr.CallDepthLogSink); ok {
		s.own = own.WithCallDepth(depth)
	}
	return s
}
