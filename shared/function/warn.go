package function

import (
	"context"

	"lull.dev/lull/shared/kube"
)

// Warn tells of a fault that only a person can mend. It records a Warning Event
// once, as [Pass.Announce] does, and a note on every pass, so that the fault
// also shows in each plan and reply for as long as it lasts.
func (p *Pass) Warn(ctx context.Context, client *kube.Client, a Announcement) {
	a.Warning = true
	p.Note("%s: %s: %s", a.Kind.Ref(a.About.GetNamespace(), a.About.GetName()), a.Reason, a.Message)
	p.Announce(ctx, client, a)
}
