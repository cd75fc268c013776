package relay

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"lull.dev/lull/shared/kube"
)

// A POST to WakePath?service=NAME wakes an operator for one connection. The answer's first line is the
// IP address of the pod that serves it, and the operator stays until the relay hangs up. Knative limits
// a request's time, so one that ends is made again. The line CloseLine asks for the connection to be closed.
const (
	WakePath  = "/webhook"
	CloseLine = "close"
)

// pass serves one connection. It is closed soon after stopping is.
func (r *Relay) pass(ctx context.Context, caller net.Conn, stopping <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	release, err := r.acquire("", maxConnections)
	if err != nil {
		return err
	}
	defer release()
	asked, hello, err := readHello(ctx, caller, r.times.hello)
	if errors.Is(err, io.EOF) {
		return nil // A probe of the port.
	}
	if err != nil {
		return err
	}
	to, known := r.routeOf(asked)
	if !known {
		return fmt.Errorf("no operator has the Service %.100q", asked)
	}
	release, err = r.acquire(to.serverName(), maxPerService)
	if err != nil {
		return fmt.Errorf("%s: %w", to.serverName(), err)
	}
	defer release()

	late := time.AfterFunc(maxWait, cancel)
	server, stay, err := r.connect(ctx, to)
	if late.Stop(); err != nil {
		return fmt.Errorf("%s: %w", to.serverName(), err)
	}
	defer server.Close()
	unwanted := make(chan struct{})
	if stay != nil {
		go func() {
			defer close(unwanted)
			r.keepAwake(ctx, to, stay)
		}()
	}
	(&link{caller: caller, server: server, times: r.times}).run(ctx, hello, stopping, unwanted)
	return nil
}

// connect dials the operator. It prefers a pod of the operator's own Deployment, since lull's copy does not run beside one. It
// gives a stay only for lull's copy.
func (r *Relay) connect(ctx context.Context, to route) (server net.Conn, _ *stay, cause error) {
	dial := func(ip string) bool {
		conn, err := r.Dial(ctx, "tcp", net.JoinHostPort(ip, strconv.Itoa(int(to.Target))))
		server, cause = conn, cmp.Or(err, cause)
		return err == nil
	}
	for cause = errors.New("it is paused or in plan mode, and its Deployment has no pod"); ; {
		ready, unready := r.deployed(ctx, to)
		if slices.ContainsFunc(ready, dial) {
			return server, nil, nil
		}
		if to.Runs {
			stay, err := r.wakeUnlessDeployed(ctx, to)
			switch {
			case err != nil && ctx.Err() == nil:
				cause = err
			case err != nil:
				return nil, nil, fmt.Errorf("it did not wake within %s", maxWait)
			case dial(stay.ip):
				return server, stay, nil
			default:
				_ = stay.Close()
			}
		}
		// An unready pod is tried too: its first probe may be ten seconds away, and lull does not run the operator until a terminating pod
		// has gone.
		if slices.ContainsFunc(unready, dial) {
			return server, nil, nil
		}
		select {
		case <-ctx.Done():
			return nil, nil, cause
		case <-time.After(r.times.retry):
		}
		if latest, known := r.routeOf(to.serverName()); known {
			to = latest
		}
	}
}

// wakeUnlessDeployed gives up a slow wake once the Deployment has a pod, which may answer first.
func (r *Relay) wakeUnlessDeployed(ctx context.Context, to route) (*stay, error) {
	waking, giveUp := context.WithCancel(ctx)
	returned := make(chan struct{})
	defer close(returned)
	go func() {
		for {
			select {
			case <-returned:
				return
			case <-time.After(10 * r.times.retry):
			}
			if ready, unready := r.deployed(ctx, to); len(ready)+len(unready) > 0 {
				giveUp()
			}
		}
	}()
	return r.wake(waking, to)
}

// deployed gives the addresses of the Deployment's pods. If they cannot be listed, lull's copy may still answer.
func (r *Relay) deployed(ctx context.Context, to route) (ready, unready []string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var pods corev1.PodList
	body, _ := r.api.Get().AbsPath("/api/v1").Namespace(to.Namespace).Resource(kube.Pods.Plural).
		Param("labelSelector", to.DeployedPods()).Param("resourceVersion", "0").DoRaw(ctx)
	_ = json.Unmarshal(body, &pods)
	for _, pod := range pods.Items {
		switch {
		case pod.Status.Phase != corev1.PodRunning:
		case pod.DeletionTimestamp == nil && kube.IsConditionTrue(pod.Status.Conditions, corev1.PodReady):
			ready = append(ready, pod.Status.PodIP)
		default:
			unready = append(unready, pod.Status.PodIP)
		}
	}
	return ready, unready
}

// stay is an open request to [WakePath], which keeps the operator awake.
type stay struct {
	io.Closer
	lines *bufio.Scanner
	ip    string
}

func (r *Relay) wake(ctx context.Context, to route) (*stay, error) {
	target := url.URL{Scheme: "http", Host: to.Function + "." + to.Namespace + ".svc", Path: WakePath, RawQuery: url.Values{"service": {to.Service}}.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := r.wakes.Do(request) //nolint:bodyclose // The stay has it.
	if err != nil {
		return nil, err
	}
	s := &stay{Closer: response.Body, lines: bufio.NewScanner(response.Body)}
	s.lines.Scan()
	s.ip = strings.TrimSpace(s.lines.Text())
	if _, err := netip.ParseAddr(s.ip); err != nil || response.StatusCode != http.StatusOK {
		_ = s.Close()
		return nil, fmt.Errorf("%s answered %d %.200q", to.Function, response.StatusCode, s.ip)
	}
	return s, nil
}

// keepAwake renews a stay each time that it ends, and returns once the pod wants the connection closed. The last request stays
// open until ctx ends, so that the pod waits for the connection to close.
func (r *Relay) keepAwake(ctx context.Context, to route, s *stay) {
	for ip := s.ip; s.ip == ip && !s.lines.Scan(); {
		_ = s.Close()
		var err error
		if s, err = r.wake(ctx, to); err != nil {
			return
		}
	}
}
