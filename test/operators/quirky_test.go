package operators

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/stored/declaration"
	"lull.dev/lull/internal/test/lulltest"
	"lull.dev/lull/shared/kube"
)

// quirky is the program in quirks/, in a namespace of its own.
type quirky struct {
	*testing.T
	*cluster
	program
	journal string

	// mode and hosted are declared if it is to sleep.
	mode   kube.Mode
	hosted declaration.Operator
	sleeps bool
	// One of these is set by start.
	lull  *sleeper
	plain *lulltest.Daemon
}

func (c *cluster) newQuirky(t *testing.T, binary, name string, sleeps bool) *quirky {
	q := &quirky{T: t, cluster: c, journal: filepath.Join(t.TempDir(), "journal"), mode: kube.Apply, sleeps: sleeps}
	c.createNamespace(t, name)
	rules := append(lullRules(), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps", "secrets"}, Verbs: []string{"*"}})
	q.program = program{name: name, command: []string{binary, "--namespace", name, "--journal", q.journal}, env: []string{c.account(t, name, rules)}}
	return q
}

// start returns, if it is to sleep, once it has run for the first time and been stopped.
func (q *quirky) start(quirk string, flags ...string) {
	q.launch(quirk, flags...)
	if q.sleeps {
		q.sleep()
	} else {
		q.plain.Await("Starting workers")
	}
}

func (q *quirky) launch(quirk string, flags ...string) {
	q.command = append(append(q.command, "--quirk", quirk), flags...)
	if q.sleeps {
		q.lull = q.startAsleep(q.T, q.program, q.mode, q.hosted)
	} else {
		q.plain = q.startPlainly(q.T)
	}
}

// sleep waits until no process is left, unless it runs plainly.
func (q *quirky) sleep() {
	q.Helper()
	if q.sleeps {
		q.lull.awaitSleep()
	}
}

// beforeItWakes makes changes that a sleeping program is too late to see as they happen.
func (q *quirky) beforeItWakes(change func()) {
	if q.sleeps {
		q.lull.Delay(change)
	} else {
		change()
	}
}

func (q *quirky) output() string {
	if q.sleeps {
		return q.lull.output()
	}
	return q.plain.Output()
}

// notes are the lines of its journal that begin with one of some words.
func (q *quirky) notes(beginnings ...string) (lines []string) {
	text, _ := os.ReadFile(q.journal) // It may not have started.
	for line := range strings.Lines(string(text)) {
		for _, beginning := range beginnings {
			if strings.HasPrefix(line, beginning) {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return lines
}

func (q *quirky) starts() int { return len(q.notes("start")) }

func (q *quirky) until(holds func(context.Context) error) {
	q.Helper()
	require.NoError(q, retry(q.Context(), holds), "its journal: %q", q.notes(""))
}

func (q *quirky) awaitNotes(count int, beginning string) {
	q.Helper()
	q.until(func(context.Context) error {
		if found := len(q.notes(beginning)); found < count {
			return fmt.Errorf("it has noted %q %d times, not %d", beginning, found, count)
		}
		return nil
	})
}

type data = map[string]string

func (q *quirky) object(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: q.name, Name: name}}
}

func (q *quirky) child(name string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: q.name, Name: name}}
}

func (q *quirky) add(object client.Object) { require.NoError(q, q.Create(q.Context(), object)) }

func (q *quirky) remove(object client.Object) { require.NoError(q, q.Delete(q.Context(), object)) }

func (q *quirky) create(name string, content data) {
	object := q.object(name)
	object.Data = content
	q.add(object)
}

// set changes an object's input, and gives the version of that change.
func (q *quirky) set(name, in string) (version string) {
	object := q.object(name)
	require.NoError(q, q.Patch(q.Context(), object, mergePatch(`{"data":{"in":%q}}`, in)))
	return object.ResourceVersion
}

// annotate takes JSON, so null removes the annotation.
func (q *quirky) annotate(object client.Object, key, value string) {
	require.NoError(q, q.Patch(q.Context(), object, mergePatch(`{"metadata":{"annotations":{%q:%s}}}`, key, value)))
}

func (q *quirky) awaitOut(name, wanted string) {
	q.Helper()
	q.until(func(ctx context.Context) error {
		object := q.object(name)
		if err := q.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil || object.Data["out"] == wanted {
			return err
		}
		return fmt.Errorf("%s has the result %q, not %q", name, object.Data["out"], wanted)
	})
}

// awaitAll waits until so many objects have a result, and gives them.
func (q *quirky) awaitAll(count int, key string, among client.ListOption) []corev1.ConfigMap {
	q.Helper()
	var objects corev1.ConfigMapList
	q.until(func(ctx context.Context) error {
		err, done := q.List(ctx, &objects, among), 0
		for _, object := range objects.Items {
			if object.Data[key] != "" {
				done++
			}
		}
		if err == nil && done != count {
			err = fmt.Errorf("%d of %d are done", done, count)
		}
		return err
	})
	return objects.Items
}

func (q *quirky) awaitChild(name string, exists bool) {
	q.Helper()
	q.until(func(ctx context.Context) error {
		err := q.Get(ctx, client.ObjectKeyFromObject(q.child(name)), &corev1.Secret{})
		switch {
		case exists:
			return err
		case err == nil:
			return fmt.Errorf("the child %s is still there", name)
		}
		return client.IgnoreNotFound(err)
	})
}
