package preview

import (
	"context"
	"fmt"
	"io"
	"time"

	"lull.dev/lull/internal/host/replica"
	"lull.dev/lull/internal/host/sandbox"
)

const (
	poll = 50 * time.Millisecond
	// startPatience takes the place of a shorter Settle until the operator's controllers have started.
	startPatience = 10 * time.Second
	// An operator counts as busy while it uses this share of a processor in each cpuWindow.
	busyShare = 0.1
	cpuWindow = 500 * time.Millisecond
	// maxChanges is how often an operator may change one object before it is taken to be triggering itself.
	maxChanges    = 100
	progressEvery = 5 * time.Second
)

// wait follows one run of an operator.
type wait struct {
	Limits
	copy     *replica.Replica
	process  *sandbox.Process
	log      *operatorLog
	progress io.Writer
}

// untilIdle says why the operator did not become idle, or gives "".
func (w wait) untilIdle(ctx context.Context) string {
	began := time.Now()
	deadline, worked, reported := began.Add(w.Timeout), began, began
	measured, used := began, time.Duration(0)
	ticker := time.NewTicker(poll)
	defer ticker.Stop()
	for before := began; ; {
		select {
		case <-ctx.Done():
			return ctx.Err().Error()
		case <-w.process.Exited:
			return w.exit()
		case <-ticker.C:
		}
		now, activity := time.Now(), w.copy.Activity()
		if activity.Copying != "" {
			deadline = deadline.Add(now.Sub(before))
		}
		before = now
		if now.Sub(measured) >= cpuWindow {
			total := w.process.CPUTime()
			if float64(total-used) > busyShare*float64(now.Sub(measured)) {
				worked = measured
			}
			measured, used = now, total
		}
		reconciling, lastNewKey := w.log.progress()
		quiet := min(now.Sub(worked), now.Sub(activity.Last), now.Sub(lastNewKey))
		switch {
		case activity.Changes > maxChanges:
			return fmt.Sprintf("it never comes to rest, and had changed %s %d times", activity.Restless, activity.Changes)
		case reconciling == "" && quiet >= w.patience(activity):
			return w.idle(activity)
		case now.After(deadline):
			return w.late(activity, reconciling)
		case now.Sub(reported) >= progressEvery:
			reported = now
			w.report(now.Sub(began), activity)
		}
	}
}

// patience is how long the operator must do nothing to count as idle. One that is starting gets longer, unless a read or a call
// has failed, since waiting would not cure that.
func (w wait) patience(activity replica.Activity) time.Duration {
	isStarting := len(activity.Watched) == 0 || w.log.isStarting()
	if isStarting && len(w.copy.Unseen()) == 0 && len(w.process.Blocked()) == 0 {
		return max(w.Settle, min(startPatience, w.Timeout/2))
	}
	return w.Settle
}

func (w wait) idle(activity replica.Activity) string {
	if activity.Calls == 0 {
		return "it asked the API server for no object" + w.log.lastWords()
	}
	return ""
}

// exit says what is wrong with the operator's exit. Nothing is if it only runs once, as a script does.
func (w wait) exit() string {
	activity, err := w.copy.Activity(), w.process.Err()
	switch {
	case err != nil:
		return fmt.Sprintf("it died with %v%s", err, w.log.lastWords())
	case activity.Calls == 0:
		return "it exited before it asked the API server for any object" + w.log.lastWords()
	case len(activity.Watched) > 0:
		return "it exited, though it had begun to watch" + w.log.lastWords()
	}
	return ""
}

func (w wait) late(activity replica.Activity, reconciling string) string {
	text := fmt.Sprintf("it had not come to rest after %s, which --timeout sets", w.Timeout)
	switch {
	case reconciling != "":
		return text + ", and was reconciling " + reconciling
	case activity.Changes > 2:
		return fmt.Sprintf("%s, and had changed %s %d times", text, activity.Restless, activity.Changes)
	}
	return text
}

func (w wait) report(elapsed time.Duration, activity replica.Activity) {
	doing := "waiting until the operator is idle"
	if activity.Copying != "" {
		doing = "copying " + activity.Copying
	}
	fmt.Fprintf(w.progress, "  %s: %s; %d objects copied, %d calls answered\n", elapsed.Round(time.Second), doing, activity.Copied, activity.Calls)
}
