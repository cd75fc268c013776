package adapter_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"lull.dev/lull/internal/adapter"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is one run of the program.
type process struct {
	stdout, stderr output
	code           int
	err            error
	// writes counts the requests that left it and were no reads.
	writes atomic.Int64
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// main does what a program's main does. Each variable is NAME=value.
func (p *program) main(ctx context.Context, run *process, variables ...string) {
	environment := map[string]string{"LULL_FUNCTION": p.name, "LISTEN_ADDRESS": "127.0.0.1:0"}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		environment[name] = value
	}
	cfg := rest.CopyConfig(p.config)
	cfg.QPS, cfg.UserAgent = -1, "manager"
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/leases/") {
				run.writes.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
	mgr, err := adapter.NewManager(cfg, p.options, adapter.Process{
		Path: "bin/manager", Environment: environment, Stdout: &run.stdout, Stderr: &run.stderr, Exit: func(code int) { run.code = code },
	})
	if err == nil {
		err = p.setup(mgr, cfg)
	}
	if err == nil {
		err = mgr.Start(ctx)
	}
	run.err = err
}

func (p *program) run(variables ...string) *process {
	run := &process{}
	p.main(p.Context(), run, variables...)
	return run
}

// report runs a plan or a sweep that must not fail.
func (p *program) report(run string) report.Report {
	p.Helper()
	ran := p.run("LULL_RUN="+run, "LULL_OUTPUT=json")
	require.NoError(p, ran.err)
	var done report.Report
	require.NoError(p, json.Unmarshal([]byte(ran.stdout.String()), &done))
	if run == "plan" {
		require.Equal(p, min(1, len(done.Changes)), ran.code)
		require.Zero(p, ran.writes.Load(), "a plan sends nothing but reads")
	}
	return done
}

// plan runs with credentials that can only read.
func (p *program) plan() report.Report {
	p.Helper()
	reader := *p
	reader.config = asReader
	return reader.report("plan")
}

func (p *program) describe() declaration.Description {
	p.Helper()
	ran := p.run("LULL_RUN=describe")
	require.NoError(p, ran.err)
	description, err := declaration.ParseDescription([]byte(ran.stdout.String()))
	require.NoError(p, err)
	return description
}

// start runs the program until the test ends. The channel is closed if it ends earlier.
func (p *program) start(variables ...string) (*process, <-chan struct{}) {
	run, ended := &process{}, make(chan struct{})
	go func() {
		defer close(ended)
		p.main(p.Context(), run, variables...)
	}()
	p.Cleanup(func() { <-ended })
	return run, ended
}

// server is a copy that serves.
type server struct {
	*process
	program *program
	sender  *sender.Sender
}

func (p *program) serve(variables ...string) *server {
	p.Helper()
	run, ended := p.start(append(variables, "LULL_RUN=serve")...)
	var address []string
	rig.Eventually(p, "it listens", func() bool {
		select {
		case <-ended:
			require.Fail(p, "it ended", "%v", run.err)
		default:
		}
		address = regexp.MustCompile(`"address":"([^"]+)"`).FindStringSubmatch(run.stderr.String())
		return address != nil
	})
	to, err := sender.New("http://" + address[1])
	require.NoError(p, err)
	p.Cleanup(to.Client.CloseIdleConnections)
	return &server{process: run, program: p, sender: to}
}

func (s *server) try(hint sources.Hint) (report.Report, error) {
	reply, err := s.sender.Send(s.program.Context(), hint.Event("test"))
	return reply.Report, err
}

func (s *server) send(hint sources.Hint) report.Report {
	s.program.Helper()
	done, err := s.try(hint)
	require.NoError(s.program, err)
	return done
}

// fails sends an event, and gives the answer's text if it has the status.
func (s *server) fails(hint sources.Hint, status int) string {
	s.program.Helper()
	_, err := s.try(hint)
	failure, ok := errors.AsType[*sender.Failure](err)
	require.True(s.program, ok, "the event succeeded")
	require.Equal(s.program, status, failure.Status, failure.Body)
	return failure.Body
}

// follow sends the copies what a source would, in turns.
func (p *program) follow(stock bool, copies ...*server) {
	p.Helper()
	var turn atomic.Int64
	source, err := quiet.New(quiet.Options{
		Config: p.cluster.Config, Stock: stock, Namespace: rig.Namespace, Log: slog.New(slog.DiscardHandler),
		Subscriptions: []quiet.Subscription{{Function: p.name, Watches: p.describe().Watches}},
		Send: func(ctx context.Context, e event.Event) error {
			_, err := copies[int(turn.Add(1))%len(copies)].sender.Send(ctx, e)
			return err
		},
	})
	require.NoError(p, err)
	var running sync.WaitGroup
	running.Go(func() { source.Run(p.Context()) })
	p.Cleanup(running.Wait)
	<-source.Started()
}

// hint is the quiet source's event about an object.
func hint(t *testing.T, action function.Action, object client.Object) sources.Hint {
	gvk, err := apiutil.GVKForObject(object, scheme)
	require.NoError(t, err)
	return sources.Hint{
		Action: action, Quiet: true,
		Object:   kube.Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		Metadata: &sources.Metadata{Labels: object.GetLabels(), Owners: object.GetOwnerReferences()},
	}
}

func (p *program) update(object client.Object) sources.Hint {
	return hint(p.T, function.Update, object)
}

// writes gives each change as "patch Site/status blog", with generated names made alike.
func writes(done report.Report) []string {
	generated := regexp.MustCompile(`-[^aeiou-]{5}$`)
	lines := []string{}
	for _, change := range done.Changes {
		kind := strings.TrimSuffix(change.Object.Kind+"/"+change.Subresource, "/")
		lines = append(lines, fmt.Sprintf("%s %s %s", change.Verb, kind, generated.ReplaceAllString(change.Object.Name, "-*")))
	}
	return lines
}

// paths is writes, with the fields that each change names.
func paths(done report.Report) []string {
	lines := writes(done)
	for i, change := range done.Changes {
		for _, field := range change.Fields {
			lines[i] += " " + field.Path
		}
	}
	return lines
}

func notes(done report.Report) string {
	var text strings.Builder
	for _, note := range done.Notes {
		text.WriteString(note.Text + "\n")
	}
	return text.String()
}
