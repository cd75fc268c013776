package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/install/knative"
	"lull.dev/lull/internal/install/manifests"
	"lull.dev/lull/internal/operate/access"
	"lull.dev/lull/shared/kube"
)

// installNative applies the objects that Kubernetes itself acts on, and waits
// until their RBAC is in force. It leaves out the CronJob, which would run the
// image beside our children.
func (r *Runner) installNative(ctx context.Context, objects []manifests.Object) error {
	var namespaces []string
	var native []manifests.Object
	for _, object := range objects {
		kind := object.GetObjectKind().GroupVersionKind()
		if kind.Kind == knative.Triggers.Name && r.Install.Authentication.Enabled {
			native = append(native, manifests.Account{Component: manifests.Base, Namespace: r.Install.Namespace, Name: manifests.TriggerAccount(object.GetName())}.Objects()...)
		}
		if strings.HasSuffix(kind.Group, ".knative.dev") || slices.Contains([]string{"CronJob", "PrometheusRule", "NetworkPolicy"}, kind.Kind) {
			continue
		}
		if native = append(native, object); object.GetNamespace() != "" && !slices.Contains(namespaces, object.GetNamespace()) {
			namespaces = append(namespaces, object.GetNamespace())
		}
	}
	for _, name := range namespaces {
		native = slices.Insert(native, 0, manifests.Object(&corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	documents, err := manifests.YAML(native)
	if err != nil {
		return err
	}
	if err := r.applier.Apply(ctx, documents); err != nil {
		return err
	}
	cluster, err := kube.Connect(r.Config, 16)
	if err != nil {
		return err
	}
	for _, account := range manifests.Accounts(r.Install) {
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			missing, err := access.Missing(ctx, cluster, account.Namespace, account.Name, account.Permissions)
			return len(missing) == 0, err
		})
		if err != nil {
			return fmt.Errorf("wait for the permissions of %s: %w", account.Name, err)
		}
	}
	return nil
}

// credentials renews an account's token well before it expires.
type credentials struct {
	request func(context.Context) (*rest.Config, error)

	mu     sync.Mutex
	config *rest.Config
	issued time.Time
}

func (r *Runner) credentialsOf(ctx context.Context, account string, audiences ...string) (*credentials, error) {
	c := &credentials{request: func(ctx context.Context) (*rest.Config, error) {
		return r.applier.As(ctx, r.Install.Namespace, account, audiences...)
	}}
	_, err := c.get(ctx)
	return c, err
}

func (c *credentials) get(ctx context.Context) (*rest.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.issued) > 30*time.Minute {
		config, err := c.request(ctx)
		if err != nil {
			return nil, err
		}
		c.config, c.issued = config, time.Now()
	}
	return c.config, nil
}

func (c *credentials) token(ctx context.Context) (string, error) {
	config, err := c.get(ctx)
	if err != nil {
		return "", err
	}
	return config.BearerToken, nil
}
