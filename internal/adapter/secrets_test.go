package adapter_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"lull.dev/lull/internal/test/rig"
)

func TestNoSecretsValueIsPrintedOrStored(t *testing.T) {
	const value, encoded = "correct-horse", "Y29ycmVjdC1ob3JzZQ=="
	p := newProgram(t)
	p.create(&corev1.Secret{ObjectMeta: p.meta("source"), StringData: map[string]string{"pin": value}})
	start := p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		c, source := mgr.GetClient(), &corev1.Secret{}
		p.check(c.Get(ctx, client.ObjectKey{Namespace: p.name, Name: "source"}, source))
		pin := string(source.Data["pin"])
		mgr.GetEventRecorder("copier").Eventf(source, nil, corev1.EventTypeNormal, "Copied", "Copy", "the pin is %s", pin)
		return errors.Join(
			c.Create(ctx, &corev1.Secret{ObjectMeta: p.meta("copy"), Data: source.Data}),
			c.Create(ctx, &corev1.ConfigMap{ObjectMeta: p.meta("leak"), Data: map[string]string{"dsn": "db?p=" + pin}}),
			c.Patch(ctx, source, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {"a": "%s!"}}}`, pin))),
			fmt.Errorf("cannot log in with %s", pin),
		)
	})
	ran := p.run("LULL_RUN=plan")
	assert.Equal(t, 2, ran.code)
	assert.Contains(t, ran.stdout.String(), `+ data.dsn: "db?p=***"`)
	assert.Contains(t, ran.stderr.String(), "cannot log in with ***")

	s := p.serve()
	answer := s.fails(p.update(start), http.StatusServiceUnavailable)
	stored := p.record()
	require.NotEmpty(t, stored.Problems)
	for _, text := range []string{ran.stdout.String(), ran.stderr.String(), answer, s.stderr.String(), fmt.Sprint(stored.Lease.Annotations)} {
		assert.NotContains(t, text, value)
		assert.NotContains(t, text, encoded)
	}
}

// pin has letters that each way of quoting changes.
const pin = `battery"&\ staple`

func newKeeper(t *testing.T) *program {
	p := newProgram(t)
	p.create(&corev1.Secret{ObjectMeta: p.meta("source"), StringData: map[string]string{"pin": pin}})
	return p
}

func (p *program) readPin(reader client.Reader) string {
	source := &corev1.Secret{}
	p.check(reader.Get(p.Context(), client.ObjectKey{Namespace: p.name, Name: "source"}, source))
	return string(source.Data["pin"])
}

// masksCopy requires that a plan masks the text that a reconcile copies into a ConfigMap.
func (p *program) masksCopy(text func(client.Client) string, setup ...func(ctrl.Manager) error) {
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		return mgr.GetClient().Create(ctx, &corev1.ConfigMap{ObjectMeta: p.meta("leak"), Data: map[string]string{"copy": text(mgr.GetClient())}})
	})
	for _, more := range setup {
		p.also(more)
	}
	planned := p.run("LULL_RUN=plan").stdout.String()
	assert.Contains(p, planned, "+ data.copy: ")
	assert.NotContains(p, planned, "staple")
}

func TestASecretIsMaskedHoweverTheProgramCameByIt(t *testing.T) {
	t.Run("read before Start", func(t *testing.T) {
		p := newKeeper(t)
		var kept string
		p.masksCopy(func(client.Client) string { return kept }, func(mgr ctrl.Manager) error {
			kept = p.readPin(mgr.GetAPIReader())
			return nil
		})
	})
	t.Run("in a long list", func(t *testing.T) {
		p := newKeeper(t)
		for i := range 5 {
			p.create(&corev1.Secret{ObjectMeta: p.meta(fmt.Sprint("tail", i)), Data: map[string][]byte{"release": make([]byte, 900<<10)}})
		}
		p.masksCopy(func(c client.Client) string {
			var secrets corev1.SecretList
			p.check(c.List(t.Context(), &secrets))
			return string(secrets.Items[0].Data["pin"])
		})
	})
	t.Run("in the answer to a write", func(t *testing.T) {
		p := newKeeper(t)
		p.masksCopy(func(c client.Client) string {
			source := &corev1.Secret{ObjectMeta: p.meta("source")}
			p.check(c.Patch(t.Context(), source, client.RawPatch(types.MergePatchType, []byte(`{}`))))
			return string(source.Data["pin"])
		})
	})
}

func TestASecretIsMaskedWhenQuoted(t *testing.T) {
	p := newKeeper(t)
	p.masksCopy(func(c client.Client) string {
		value := p.readPin(c)
		inJSON, err := json.Marshal(value)
		p.check(err)
		return fmt.Sprintf("%s %q %s", inJSON, value, url.QueryEscape(value))
	})
}

const customSecrets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: secrets.vault.example.com}
spec:
  group: vault.example.com
  scope: Namespaced
  names: {kind: Secret, plural: secrets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func TestASecretIsMaskedInACustomKindOfTheSameName(t *testing.T) {
	p := newKeeper(t)
	require.NoError(t, p.cluster.Applier.Apply(t.Context(), []byte(customSecrets)))
	custom := func(text string) client.Object {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "vault.example.com/v1", "kind": "Secret",
			"metadata": map[string]any{"namespace": p.name, "name": "copy"}, "spec": map[string]any{"text": text},
		}}
	}
	rig.Eventually(t, "the kind is served", func() bool { return p.admin.Create(t.Context(), custom(""), client.DryRunAll) == nil })
	p.once(func(ctx context.Context, mgr ctrl.Manager, _ *rest.Config) error {
		return mgr.GetClient().Create(ctx, custom(p.readPin(mgr.GetClient())))
	})
	assert.Contains(t, p.run("LULL_RUN=plan").stdout.String(), `+ spec.text: "***"`)
}
