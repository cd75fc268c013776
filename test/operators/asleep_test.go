package operators

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/runtime/report"
	"lull.dev/lull/internal/runtime/sender"
	"lull.dev/lull/internal/runtime/service"
	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/stored/record"
	"lull.dev/lull/internal/test/activator"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	// leastSleep is a tenth of the usual one, and lull's other times shrink with it.
	leastSleep = 4500 * time.Millisecond
	// timedSleep replaces it where timers are judged. lull then leaves 4 s for a cold start, which an overloaded machine needs.
	timedSleep = 4 * leastSleep
	// stableWindow is a tenth of the time for which Knative keeps a pod that has no request.
	stableWindow = 3 * time.Second
	// maxLate is how much later a timer may be than in a plain run at the same time.
	maxLate = 2 * time.Second
)

// program is what a Deployment would run.
type program struct {
	// name is unique in its cluster.
	name         string
	command, env []string
	// leastSleep replaces the constant, if it is set.
	leastSleep time.Duration
}

func (p program) startPlainly(t *testing.T) *lulltest.Daemon {
	return lulltest.CLI{T: t, Program: p.command[0], Env: p.env}.Start(p.command[1:]...)
}

// sleeper is a program under `lull serve`, with a quiet source and a namespace of lull's to itself.
type sleeper struct {
	*activator.Activator
	// binary is lull, and log has the output of all its pods.
	binary, log string
	t           *testing.T
	admin       *kube.Cluster
	program     program
	namespace   string
	// marker is a variable that the program's processes have, and no others.
	marker string

	sourceMu  sync.Mutex
	sourceCLI lulltest.CLI
	source    *lulltest.Daemon
	sender    *sender.Sender
}

// startAsleep installs a program. The source's first sweep starts it.
func (c *cluster) startAsleep(t *testing.T, p program, mode kube.Mode, hosted declaration.Operator) *sleeper {
	s := &sleeper{t: t, program: p, namespace: "lull-" + p.name, marker: "TEST_PROGRAM=" + t.TempDir()}
	s.binary, s.log = lulltest.Binary(t), filepath.Join(t.TempDir(), "pods.log")
	var err error
	s.admin, err = kube.Connect(c.Config, 4)
	require.NoError(t, err)
	c.createNamespace(t, s.namespace)

	const revision = "first"
	hosted.Namespace, hosted.Account = cmp.Or(hosted.Namespace, metav1.NamespaceDefault), p.name
	declared, err := declaration.Declaration{
		Name: p.name, Mode: mode, Source: declaration.Quiet, SweepEvery: 6 * time.Hour, Revision: revision, Operator: &hosted,
		Permissions: []function.Permission{{Kind: kube.Kind{Group: "*", Plural: "*"}, Verbs: []string{"*"}}},
	}.ConfigMap(s.namespace)
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), declared))
	s.edit(func(*record.Record) {})

	shared := []string{"LULL_NAMESPACE=" + s.namespace, "LULL_LEAST_SLEEP=" + cmp.Or(p.leastSleep, leastSleep).String()}
	own := []string{s.marker, "LULL_FUNCTION=" + p.name, "LULL_MODE=" + string(mode), "LULL_REVISION=" + revision}
	output, err := os.Create(s.log)
	require.NoError(t, err)
	command := append([]string{s.binary, "serve", "--"}, p.command...)
	s.Activator = activator.New(command, lulltest.Environment(slices.Concat(shared, own, p.env)...), output, stableWindow)
	broker := httptest.NewServer(s.Activator)
	t.Cleanup(func() {
		s.Close()
		broker.Close()
		output.Close()
		if t.Failed() {
			stored, _ := record.Read(context.Background(), s.admin, s.namespace, p.name) // It only adds detail.
			t.Logf("the record: %v\nlull serve:\n%s", stored.Lease.GetAnnotations(), lastPart(s.output()))
		}
	})
	s.sender, err = sender.New(broker.URL)
	require.NoError(t, err)
	s.sourceCLI = lulltest.CLI{T: t, Env: append(shared,
		"LULL_FUNCTION="+declaration.Declared, "K_SINK="+broker.URL, "LISTEN_ADDRESS=127.0.0.1:0", "KUBECONFIG="+c.Kubeconfig)}
	if len(hosted.Webhooks) > 0 {
		s.publish(hosted.Namespace)
	}
	s.startSource()
	return s
}

var pods atomic.Uint32

func newPodIP() string {
	n := pods.Add(1)
	return fmt.Sprint(podNetwork, 1+n/256, ".", n%256)
}

// publish gives the program the address of a Knative Service.
func (s *sleeper) publish(namespace string) {
	ip := newPodIP()
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", ip+":80")
	require.NoError(s.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s.Activator, ReadHeaderTimeout: time.Minute}}
	server.Start()
	s.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	hosts, err := os.OpenFile(hostsFile, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(s.t, err)
	defer hosts.Close()
	_, err = fmt.Fprintf(hosts, "%s %s.%s.svc\n", ip, s.program.name, namespace)
	require.NoError(s.t, err)
}

// startSource starts one in a new pod.
func (s *sleeper) startSource() {
	cli := s.sourceCLI
	cli.Env = append(slices.Clone(cli.Env), service.PodIPVariable+"="+newPodIP())
	s.source = cli.Start("source")
}

func (s *sleeper) output() string { return string(readFile(s.t, s.log)) }

func lastPart(output string) string { return output[max(0, len(output)-20_000):] }

func (c *cluster) createNamespace(t *testing.T, name string) {
	require.NoError(t, c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

func (s *sleeper) record() record.Stored {
	stored, err := record.ReadWhole(s.t.Context(), s.admin, s.namespace, s.program.name)
	require.NoError(s.t, err)
	return stored
}

func (s *sleeper) edit(change func(*record.Record)) {
	require.NoError(s.t, s.record().Update(s.t.Context(), s.admin, change))
}

// awaitRecord waits until what lull has stored of the operator satisfies holds, and gives that.
func (s *sleeper) awaitRecord(what string, holds func(record.Operator) bool) (found record.Operator) {
	s.t.Helper()
	require.NoError(s.t, retry(s.t.Context(), func(ctx context.Context) error {
		stored, err := record.Read(ctx, s.admin, s.namespace, s.program.name)
		if err != nil || stored.Operator == nil || !holds(*stored.Operator) {
			return errors.Join(err, errors.New("the record does not say that "+what))
		}
		found = *stored.Operator
		return nil
	}))
	return found
}

// awaitSleep waits until lull has stopped the program, and then ends lull too. So the next wake is from zero.
func (s *sleeper) awaitSleep() {
	s.t.Helper()
	s.awaitRecord("it sleeps, or a process is left", func(o record.Operator) bool {
		return o.Asleep && len(s.processes()) == 0 && s.ScaleToZero()
	})
}

// awaitStop returns as soon as the program has ended, with lull still at work.
func (s *sleeper) awaitStop() {
	s.t.Helper()
	require.NoError(s.t, retry(s.t.Context(), func(context.Context) error {
		if len(s.processes()) > 0 {
			return errors.New("the program still runs")
		}
		return nil
	}))
}

// processes are the program's, as the kernel knows them.
func (s *sleeper) processes() (ids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*") // The pattern is sound.
	for _, folder := range folders {
		// Any of them may have ended.
		if binary, _ := os.Readlink(folder + "/exe"); binary == "" || binary == s.binary {
			continue
		}
		if variables, _ := os.ReadFile(folder + "/environ"); bytes.Contains(variables, []byte(s.marker+"\x00")) {
			id, _ := strconv.Atoi(filepath.Base(folder))
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *sleeper) send(hint sources.Hint) (report.Report, error) {
	hint.Function = s.program.name
	reply, err := s.sender.Send(s.t.Context(), hint.Event("test"))
	return reply.Report, err
}

// killProgram reports whether it was running.
func (s *sleeper) killProgram() bool {
	ids := s.processes()
	for _, id := range ids {
		_ = syscall.Kill(id, syscall.SIGKILL) // It may have ended.
	}
	return len(ids) > 0
}

// killPod ends lull and the program at once, as the loss of their node would.
func (s *sleeper) killPod() {
	s.Kill(func() { s.killProgram() })
}

// killSource starts another, as the kubelet would.
func (s *sleeper) killSource() {
	s.sourceMu.Lock()
	defer s.sourceMu.Unlock()
	_ = s.source.Kill() // It may have ended.
	<-s.source.Exited
	s.startSource()
}
