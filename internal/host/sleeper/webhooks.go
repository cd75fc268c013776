package sleeper

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/base/child"
	"lull.dev/lull/internal/host/proxy"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
)

const (
	// usualWebhookPort is controller-runtime's.
	usualWebhookPort = 9443
	// The API server gives a TLS handshake 10 s. These bound how much of that a call spends waiting: for a new copy to get the lock,
	// for an expired certificate to be replaced, and for the connections of a copy that is stopping.
	awaitLock    = 3 * time.Second
	awaitRenewal = 5 * time.Second
	awaitCallers = 2 * time.Second
	// slowestStart leaves the rest of those 10 s for its pod.
	slowestStart = 8 * time.Second
	// recheck is how long webhooks that are unsafe asleep are taken to stay so.
	recheck = 10 * time.Second
)

// webhooks is what a run knows of the operator's.
type webhooks struct {
	// listening is when each Service's port first answered.
	listening map[string]time.Time
	// configurations are watches on the webhook configurations, since a change to one must end a sleep. expires is when the first of
	// the serving certificates ends.
	configurations record.Watches
	expires        time.Time
	// unsafe says why it may not sleep, as of checked.
	unsafe  string
	checked time.Time
	// rewrote means that this run has changed what the API server trusts.
	rewrote bool
}

// openDoors admits calls once the operator has caught up, as its readiness probe would. An operator that seems stuck gets them
// sooner, since it may be waiting for its own webhook, or only for its election.
func (r *run) openDoors(ctx context.Context) {
	for _, webhook := range r.operator().Webhooks {
		if r.door.isOpen(webhook.Service) {
			continue
		}
		since, listens := r.webhooks.listening[webhook.Service]
		if !listens {
			certificate := certificateOf(ctx, r.operator().Namespace, webhook)
			if certificate == nil || (r.now().After(certificate.NotAfter) && time.Since(r.launched) < awaitRenewal) {
				continue
			}
			since = time.Now()
			r.webhooks.listening[webhook.Service] = since
			if took := since.Sub(r.launched).Milliseconds() + 1; len(r.webhooks.listening) == len(r.operator().Webhooks) {
				r.state.ListenMillis = min(took, cmp.Or(r.state.ListenMillis, took))
			}
		}
		activity, progress := r.process.proxy.Activity(), r.process.work.progress()
		started := r.swept && len(r.habits.Controllers) > 0 && time.Since(latest(r.flowed, since)) >= reaction/2
		stuck := time.Since(latest(since, activity.LastCall, progress.last)) >= handlersAdded
		if started || stuck || time.Since(since) >= awaitLock {
			r.door.openTo(webhook.Service)
			r.state.PodIP = r.podIP()
		}
	}
}

// certificateOf gives nil if the port does not answer.
func certificateOf(ctx context.Context, namespace string, webhook declaration.Webhook) *x509.Certificate {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	// Nothing is sent, and whom to trust is for the API server to decide.
	dialer := tls.Dialer{Config: &tls.Config{ServerName: webhook.Service + "." + namespace + ".svc", InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(webhook.Target))))
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}

// stopReferrals has a copy that waits for the lock send no more callers here.
func (r *run) stopReferrals(ctx context.Context) {
	referred := r.state.PodIP != "" && r.isSuperseded()
	if r.state.PodIP = ""; referred {
		_ = r.renew(ctx) // The sleep's record says it too.
	}
}

// dismissCallers lets the relay close its connections between two calls. The operator's own shutdown deals with those that stay busy.
func (r *run) dismissCallers() {
	for until := time.Now().Add(awaitCallers); !r.door.close() && time.Now().Before(until); {
		time.Sleep(startTick)
	}
}

// noteCARewrites counts the starts in a row at which the operator has written an object that holds its own caBundle.
func (r *run) noteCARewrites(writes []proxy.Write) {
	operator := r.operator()
	for _, write := range writes {
		isOwn := write.Resource == "customresourcedefinitions" && slices.Contains(operator.Converted, write.Name)
		for kind, names := range operator.Configurations() {
			isOwn = isOwn || (write.Resource == kind.Plural && slices.Contains(names, write.Name))
		}
		if isOwn && !r.webhooks.rewrote && r.settled.IsZero() {
			r.webhooks.rewrote = true
			r.state.TrustRewrites, r.state.TrustRewriter = r.state.TrustRewrites+1, r.holder
		}
	}
}

// unsafeWebhooks says why a call could go wrong if the operator slept, and what to change. It gives "" if none could.
func (r *run) unsafeWebhooks(ctx context.Context) string {
	// A start in the same pod may have found files that the next pod will not have.
	if r.state.TrustRewriter != r.holder {
		r.state.TrustRewrites, r.state.TrustRewriter = 0, ""
	}
	if r.webhooks.unsafe == "" || time.Since(r.webhooks.checked) >= recheck {
		r.webhooks.unsafe, r.webhooks.checked = r.checkWebhooks(ctx), time.Now()
	}
	return r.webhooks.unsafe
}

func (r *run) checkWebhooks(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	operator := r.operator()
	if len(operator.Webhooks) == 0 && child.Listens(r.process.Pid, usualWebhookPort) {
		return fmt.Sprintf("it listens on port %d, and its manifests show no webhook: add its webhook configuration and Service to operator.manifests", usualWebhookPort)
	}
	r.webhooks.configurations, r.webhooks.expires = nil, time.Time{}
	for _, watch := range operator.WebhookWatches() {
		var found struct {
			metav1.ListMeta `json:"metadata"`
			Items           []declaration.WebhookConfiguration `json:"items"`
		}
		if err := r.api.list(ctx, watch, 0, &found); err != nil {
			return "lull cannot read its webhooks: " + err.Error()
		}
		for _, configuration := range found.Items {
			if unsafe := operator.UnsafeAsleep(configuration); unsafe != "" {
				return unsafe
			}
		}
		watch.Seen = found.ResourceVersion
		r.webhooks.configurations = append(r.webhooks.configurations, watch)
	}
	for _, webhook := range operator.Webhooks {
		certificate := certificateOf(ctx, operator.Namespace, webhook)
		switch {
		case certificate == nil:
			return fmt.Sprintf("it does not answer on port %d, for its Service %s: see its log", webhook.Target, webhook.Service)
		case certificate.NotAfter.Sub(r.now())/2 < r.pace.leastSleep:
			return fmt.Sprintf("the certificate of its Service %s ends at %s: have it renewed", webhook.Service, certificate.NotAfter.Format(time.RFC3339))
		case r.webhooks.expires.IsZero() || certificate.NotAfter.Before(r.webhooks.expires):
			r.webhooks.expires = certificate.NotAfter
		}
	}
	if took := time.Duration(r.state.ListenMillis) * time.Millisecond; took > slowestStart {
		return fmt.Sprintf("it takes %s to serve its webhooks, and a call waits only 10s for a wake: have it start sooner, as with a higher limit on its processor", took.Round(time.Second))
	}
	if r.state.TrustRewrites > 1 {
		return "it rewrites its webhooks' configuration at every start, so a call that woke it would not trust it: give it a certificate that lasts, in a Secret"
	}
	return ""
}

// webhookTimers are the wakes that a sleep owes to its webhooks.
func (r *run) webhookTimers(now time.Time) (timers record.Timers) {
	// Its rotator works only while it runs, and a renewed Secret takes a minute to reach a pod.
	if !r.webhooks.expires.IsZero() {
		timers = append(timers, record.NewTimer("certificate", now, now.Add(r.webhooks.expires.Sub(now)/2)))
	}
	// After a rewrite, a second start shows whether the operator rewrites at every start. A later one, in a new pod, shows whether it
	// does so in every pod.
	switch {
	case r.webhooks.rewrote:
		timers = append(timers, record.NewTimer(record.Awake, now, now))
	case r.state.TrustRewrites > 0:
		timers = append(timers, record.NewTimer(record.Awake, now, now.Add(2*r.pace.leastSleep)))
	}
	return timers
}
