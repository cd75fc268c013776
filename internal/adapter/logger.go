package adapter

import (
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
)

// A controller tells nobody its name or its sources, except its logger: it adds
// the values "controller" and "source". So the program's logger is given a sink
// that takes note of those two, and passes everything on.

type observingSink struct {
	logr.LogSink
	// controller is nil until the logger is a controller's.
	controller *observations
}

// observations are what a controller has told its logger.
type observations struct {
	name string

	mu      sync.Mutex
	sources []string
}

func observed(logger logr.Logger) logr.Logger {
	return logger.WithSink(observingSink{LogSink: logger.GetSink()})
}

// observationsOf is nil for a controller whose logger is not from the manager's.
func observationsOf(logger logr.Logger) *observations {
	sink, _ := logger.GetSink().(observingSink)
	return sink.controller
}

func nameOf(logger logr.Logger, fallback string) string {
	if seen := observationsOf(logger); seen != nil {
		return seen.name
	}
	return fallback
}

func (o *observations) startedSources() []string {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(slices.Values(o.sources))
}

func (s observingSink) WithName(name string) logr.LogSink {
	s.LogSink = s.LogSink.WithName(name)
	return s
}

func (s observingSink) WithCallDepth(depth int) logr.LogSink {
	if sink, ok := s.LogSink.(logr.CallDepthLogSink); ok {
		s.LogSink = sink.WithCallDepth(depth)
	}
	return s
}

func (s observingSink) WithValues(pairs ...any) logr.LogSink {
	for i := 0; i+1 < len(pairs); i += 2 {
		switch {
		case pairs[i] == "controller" && s.controller == nil:
			s.controller = &observations{name: fmt.Sprint(pairs[i+1])}
		case pairs[i] == "source" && s.controller != nil:
			s.controller.mu.Lock()
			s.controller.sources = append(s.controller.sources, fmt.Sprint(pairs[i+1]))
			s.controller.mu.Unlock()
		}
	}
	s.LogSink = s.LogSink.WithValues(pairs...)
	return s
}

// unobserved is for a reconciler, whose own values mean nothing of the kind.
func unobserved(logger logr.Logger) logr.Logger {
	if sink, ok := logger.GetSink().(observingSink); ok {
		return logger.WithSink(sink.LogSink)
	}
	return logger
}
