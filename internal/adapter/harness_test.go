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
	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"lull.dev/lull/internal/adapter"
	"lull.dev/lull/internal/runtime/declaration"
	"lull.dev/lull/internal/runtime/record"
	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/test/operator"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
	"lull.dev/lull/sources/quiet"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	rig.Main(m)
}

// accounts has one that may do what the operator's role allows, and one that may only read.
const accounts = `
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: lull-system, name: operator}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: lull-system, name: reader}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: engine}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
- {apiGroups: [""], resources: [events], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]
`

const binding = `
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: lull-system, name: %[2]s}]
`

var (
	installed sync.Once
	programs  atomic.Int64
	scheme    = operator.Scheme()
	// The credentials of those accounts.
	asOperator, asReader *rest.Config
)

func install(t *testing.T, cluster *rig.Cluster) {
	cluster.EnsureNamespace(t, rig.Namespace)
	bindings := fmt.Sprintf(binding, "engine", "operator") + fmt.Sprintf(binding, "manager-role", "operator") + fmt.Sprintf(binding, "reader", "reader")
	for _, documents := range [][]byte{operator.CRD, operator.Role, []byte(accounts + bindings)} {
		require.NoError(t, cluster.Applier.Apply(t.Context(), documents))
	}
	var err error
	asOperator, err = cluster.Applier.As(t.Context(), rig.Namespace, "operator")
	require.NoError(t, err)
	asReader, err = cluster.Applier.As(t.Context(), rig.Namespace, "reader")
	require.NoError(t, err)
	rig.Eventually(t, "RBAC is in force", func() bool {
		return cluster.Allows(t, "reader", function.Permission{Kind: kube.Pods.Kind, Verbs: []string{"list"}})
	})
}

// program is a controller-runtime program, with a namespace and a record of its own.
type program struct {
	*testing.T
	cluster *rig.Cluster
	admin   client.Client
	// name is that of the function and of its namespace.
	name string

	config  *rest.Config
	options ctrl.Options
	// setup gets the config that the manager was made from.
	setup func(mgr ctrl.Manager, config *rest.Config) error
}

func newProgram(t *testing.T) *program {
	t.Parallel()
	cluster := rig.Shared(t)
	installed.Do(func() { install(t, cluster) })
	p := &program{T: t, cluster: cluster, name: fmt.Sprintf("p%d", programs.Add(1)), config: rest.CopyConfig(cluster.Config)}
	cluster.EnsureNamespace(t, p.name)
	p.config.QPS, p.config.UserAgent = -1, "tester"
	var err error
	p.admin, err = client.New(p.config, client.Options{Scheme: scheme})
	require.NoError(t, err)
	p.options = ctrl.Options{
		Scheme:     scheme,
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{p.name: {}}},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}
	return p
}

// newOperator is the operator of Sites, under its own role.
func newOperator(t *testing.T) *program {
	p := newProgram(t)
	p.config = asOperator
	p.setup = func(mgr ctrl.Manager, _ *rest.Config) error { return operator.Setup(t.Context(), mgr) }
	return p
}

type reconcileFunc func(ctx context.Context, c client.Client, object *corev1.ConfigMap) (ctrl.Result, error)

// onConfigMaps gives the program one controller, which reconciles those that exist.
func (p *program) onConfigMaps(do reconcileFunc, edits ...func(*ctrl.Builder)) {
	p.setup = func(mgr ctrl.Manager, _ *rest.Config) error {
		builder := ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{})
		for _, edit := range edits {
			edit(builder)
		}
		return builder.Complete(reconcile.AsReconciler(mgr.GetClient(), objectReconciler{mgr.GetClient(), do}))
	}
}

type objectReconciler struct {
	client client.Client
	do     reconcileFunc
}

func (r objectReconciler) Reconcile(ctx context.Context, object *corev1.ConfigMap) (ctrl.Result, error) {
	return r.do(ctx, r.client, object)
}

func (p *program) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: p.name, Name: name}
}

// check is for a reconciler, whose goroutine must not end the test.
func (p *program) check(err error) {
	p.Helper()
	assert.NoError(p, err)
}

func (p *program) create(objects ...client.Object) {
	p.Helper()
	for _, object := range objects {
		require.NoError(p, p.admin.Create(p.Context(), object))
	}
}

func (p *program) configMap(name string) *corev1.ConfigMap {
	p.Helper()
	// The server keeps no managedFields for an object that was created empty.
	object := &corev1.ConfigMap{ObjectMeta: p.meta(name), BinaryData: map[string][]byte{"seed": {1}}}
	p.create(object)
	return object
}

// exists reads an object anew.
func (p *program) exists(object client.Object) bool {
	p.Helper()
	err := p.admin.Get(p.Context(), client.ObjectKeyFromObject(object), object)
	require.NoError(p, client.IgnoreNotFound(err))
	return err == nil
}

func (p *program) patch(object client.Object, patch string) {
	p.Helper()
	require.NoError(p, p.admin.Patch(p.Context(), object, client.RawPatch("application/merge-patch+json", []byte(patch))))
}

func (p *program) record() record.Stored {
	p.Helper()
	stored, err := record.Read(p.Context(), p.cluster.Admin, rig.Namespace, p.name)
	require.NoError(p, err)
	return stored
}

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
