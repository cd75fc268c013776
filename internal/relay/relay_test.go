package relay

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/stored/declaration"
)

// scene is a relay for the operators a and b, whose pods answer with their names.
type scene struct {
	*testing.T
	*Relay
	address string
	stop    func()
	stopped chan struct{}
	// stays counts the open requests to wake, and entered the calls that have reached a pod.
	stays, entered atomic.Int32
	// isDeployed gives a's Deployment a pod.
	isDeployed atomic.Bool
	// No wake is answered until woken is closed, and no call to /slow until finished is.
	woken, finished chan struct{}
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{T: t, stopped: make(chan struct{}), woken: make(chan struct{}), finished: make(chan struct{})}
	hosts := map[string]*httptest.Server{}
	var operators []Operator
	for i, name := range []string{"a", "b"} {
		ip := fmt.Sprint("192.0.2.", i+1)
		hosts[name+"."+name+".svc:80"], hosts[ip+":9443"] = httptest.NewServer(s.function(ip)), httptest.NewTLSServer(s.pod(name))
		operators = append(operators, Operator{Function: name, Runs: true, Operator: declaration.Operator{
			Namespace: name, Webhooks: []declaration.Webhook{{Service: "webhooks", Target: 9443}},
		}})
	}
	pods := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s.isDeployed.Load() {
			fmt.Fprint(w, `{"items": [{"status": {"phase": "Running", "podIP": "192.0.2.1"}}]}`)
		}
	}))
	t.Cleanup(pods.Close)
	for _, server := range hosts {
		t.Cleanup(server.Close)
	}
	var err error
	s.Relay, err = New(Options{
		Config: &rest.Config{Host: pods.URL}, Log: slog.New(slog.DiscardHandler),
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, hosts[address].Listener.Addr().String())
		},
	})
	require.NoError(t, err)
	// A busy machine is slow to shake hands, and must not look idle.
	s.times.idle, s.times.quiet = time.Minute, 100*time.Millisecond
	s.Declare(operators)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	s.address, s.stop = listener.Addr().String(), stop
	go func() {
		defer close(s.stopped)
		s.Serve(ctx, listener)
	}()
	t.Cleanup(func() { <-s.stopped })
	return s
}

func (s *scene) function(ip string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		s.stays.Add(1)
		defer s.stays.Add(-1)
		select {
		case <-s.woken:
			fmt.Fprintln(w, ip)
			_ = http.NewResponseController(w).Flush()
		case <-request.Context().Done():
		}
		<-request.Context().Done()
	}
}

func (s *scene) pod(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		switch s.entered.Add(1); request.URL.Path {
		case "/slow":
			<-s.finished
		case "/working":
			time.Sleep(20 * time.Millisecond) // So a connection is in a call nearly all the time.
		}
		fmt.Fprint(w, name)
	}
}

// call leaves its connection open, as the API server does. It gives the answer or the error.
func (s *scene) call(host, path string) string {
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, s.address)
		},
	}}
	request, _ := http.NewRequestWithContext(s.Context(), http.MethodPost, "https://"+host+path, strings.NewReader(strings.Repeat("review", 100)))
	response, err := client.Do(request)
	if err != nil {
		return "failed: " + err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // A part of it is a wrong answer.
	return string(answer)
}

func (s *scene) await(count *atomic.Int32, wanted int32) {
	s.Helper()
	require.Eventually(s, func() bool { return count.Load() == wanted }, time.Minute, time.Millisecond)
}

func TestAConnectionGoesOnlyToTheOperatorThatItNames(t *testing.T) {
	s := newScene(t)
	close(s.woken)
	require.Equal(t, "a", s.call("webhooks.a.svc", "/"))
	require.Equal(t, "b", s.call("webhooks.b.svc.cluster.local", "/"))
	for _, host := range []string{"other.a.svc", "webhooks.c.svc", "webhooks.a", "a.a.svc", "192.0.2.1"} {
		require.Contains(t, s.call(host, "/"), "failed", host)
	}
	require.EqualValues(t, 2, s.entered.Load())
}

func TestAPodOfTheDeploymentOvertakesASlowWake(t *testing.T) {
	s := newScene(t)
	answer := make(chan string)
	go func() { answer <- s.call("webhooks.a.svc", "/") }()
	s.await(&s.stays, 1)
	s.isDeployed.Store(true)
	require.Equal(t, "a", <-answer)
}

func TestAnIdleConnectionKeepsNoOperatorAwake(t *testing.T) {
	s := newScene(t)
	s.times.idle = 5 * time.Second
	close(s.woken)
	require.Equal(t, "a", s.call("webhooks.a.svc", "/"))
	s.await(&s.stays, 0)
}

func TestWaitingConnectionsAreBoundedForEachService(t *testing.T) {
	s := newScene(t)
	answers := make(chan string, maxPerService+1)
	for range maxPerService {
		go func() { answers <- s.call("webhooks.a.svc", "/") }()
	}
	s.await(&s.stays, maxPerService)
	require.Contains(t, s.call("webhooks.a.svc", "/"), "failed")
	go func() { answers <- s.call("webhooks.b.svc", "/") }()
	s.await(&s.stays, maxPerService+1)
	close(s.woken)
	for range maxPerService + 1 {
		require.Contains(t, []string{"a", "b"}, <-answers)
	}
}

func TestACallOutlastsTheRelaysStop(t *testing.T) {
	s := newScene(t)
	close(s.woken)
	answer := make(chan string)
	go func() { answer <- s.call("webhooks.a.svc", "/slow") }()
	s.await(&s.entered, 1)
	require.Equal(t, "b", s.call("webhooks.b.svc", "/"))
	s.stop()
	s.await(&s.stays, 1)
	close(s.finished)
	require.Equal(t, "a", <-answer)
}

func TestABusyConnectionEndsWithAnAnswer(t *testing.T) {
	s := newScene(t)
	close(s.woken)
	dialer := tls.Dialer{Config: &tls.Config{ServerName: "webhooks.a.svc", InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(t.Context(), "tcp", s.address)
	require.NoError(t, err)
	defer conn.Close()
	var answers int32
	for replies := bufio.NewReader(conn); ; answers++ {
		if answers == 10 {
			s.stop()
		}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://a/working", strings.NewReader(strings.Repeat("review", 100)))
		_ = request.Write(conn) // Then there is no answer.
		response, err := http.ReadResponse(replies, request)
		if err != nil {
			break
		}
		body, _ := io.ReadAll(response.Body)
		require.NoError(t, response.Body.Close())
		require.Equal(t, "a", string(body))
	}
	require.Equal(t, s.entered.Load(), answers)
}
