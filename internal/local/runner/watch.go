package runner

import (
	"bytes"
	"context"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"lull.dev/lull/internal/base/redact"
)

const filePoll = 250 * time.Millisecond

// applyOnSave applies the session's file whenever its content has changed from
// applied and come to rest, until ctx ends. A file that is wrong changes nothing.
func (s Session) applyOnSave(ctx context.Context, running *Runner, applied []byte) {
	last := applied
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		content, _ := os.ReadFile(s.Watch) // Reload says what is wrong with it.
		atRest := bytes.Equal(content, last)
		if last = content; !atRest || bytes.Equal(content, applied) {
			return
		}
		applied = content
		install, err := s.Reload(ctx)
		if err == nil && s.OwnCluster {
			err = prepareCluster(ctx, s.Config, s.Progress, install)
		}
		if err == nil {
			_, err = running.Apply(ctx, install)
		}
		outcome := "is applied"
		if err != nil {
			outcome = "is not applied: " + err.Error()
		}
		s.Report("file", redact.Line(outcome))
	}, filePoll)
}
