package demo

import (
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/host/sandbox"
	"lull.dev/lull/internal/install/config"
	"lull.dev/lull/internal/local/runner"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// operator stands for a program of its own, since this one must not link controller-runtime.
var operator = &function.Function{Name: "sites", Summary: "An ordinary controller-runtime operator, unmodified"}

var sites = schema.GroupVersionResource{Group: "web.example.com", Version: "v1", Resource: "sites"}

// The files of its project.
const (
	operatorBinary    = "bin/manager"
	operatorManifests = "config/install.yaml"
)

const (
	operatorLeftOut = "Left out: a controller-runtime operator that plans, wakes and sleeps. " +
		"It is a second binary, which make demo builds in a clone."

	site = `
apiVersion: web.example.com/v1
kind: Site
metadata: {namespace: default, name: blog}
spec: {image: "nginx:1.29"}`

	editedSite = `
apiVersion: web.example.com/v1
kind: Site
metadata: {namespace: default, name: blog}
spec: {image: "nginx:1.30", replicas: 3}`

	reader = `
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: default, name: reader}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: ServiceAccount, namespace: default, name: reader}]`
)

func checkOperator(project string) error {
	for _, name := range []string{operatorManifests, operatorBinary} {
		if _, err := os.Stat(filepath.Join(project, name)); err != nil {
			return fmt.Errorf("--operator is not the sample operator, built: %w: run make demo", err)
		}
	}
	return nil
}

func playOperator(s *stage) {
	s.installOperator()
	s.apply(reader)
	s.apply(site)

	s.say("The operator's own manifests are applied, with its Deployment at zero. lull runs its binary as that pod would, and there is a Site named blog.")
	s.do(func() error {
		if s.allowNetwork = sandbox.Check(false) != nil; s.allowNetwork {
			s.print("  This system cannot isolate a program. The sample calls nothing outside, so --allow-network is safe for it.")
		}
		return nil
	})
	s.start(nil)
	s.expect("it made the Service, and is at zero", s.hasServiceOtherThan(""))

	s.say("Someone wants a newer image and three replicas. With an account that can only read, they ask what would follow:")
	before := s.snapshot()
	planned := s.preview(editedSite)
	s.verify("the plan changed nothing in the cluster", func() error { return sameLines(nil, before.changesTo(s.snapshot())) })

	s.say("They make the edit.")
	s.apply(editedSite)
	s.expect("the operator has published it", s.isPublished)
	s.expectAsleep()
	s.verify("what happened is what was previewed, field for field", func() error {
		return sameLines(changesOf(planned), before.changesTo(s.snapshot()))
	})

	s.say("Someone deletes the Service.")
	deleted := s.serviceUID()
	s.remove(kube.Services.Kind, metav1.NamespaceDefault, "blog")
	s.expect("the Service is back", s.hasServiceOtherThan(deleted))
	s.expectAsleep()
}

// installOperator makes the lull.yaml of lull init --from, and applies the operator's own manifests.
func (s *stage) installOperator() {
	s.do(func() (err error) {
		s.dir, err = os.MkdirTemp("", "lull-demo-")
		s.onClose(func() { _ = os.RemoveAll(s.dir) }) // It is in the system's temporary folder.
		return err
	})
	s.do(func() error {
		options := config.DefaultOptions()
		options.Operator = &config.Operator{
			Manifests: []string{filepath.Join(s.Operator, operatorManifests)}, Binary: filepath.Join(s.Operator, operatorBinary),
		}
		s.file.Functions = map[string]config.Options{operator.Name: options}
		install, err := s.file.Resolve(s.Known, []string{operator.Name}, nil)
		if err != nil {
			return err
		}
		return runner.InstallRelease(s.ctx, s.plane.Config, install.Selected[0], s.Progress)
	})
}

func (s *stage) isPublished() (bool, error) {
	blog, err := s.applier.Dynamic.Resource(sites).Namespace(metav1.NamespaceDefault).Get(s.ctx, "blog", metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	observed, _, err := unstructured.NestedInt64(blog.Object, "status", "observedGeneration")
	return observed == blog.GetGeneration(), err
}

// serviceUID is empty if there is no Service.
func (s *stage) serviceUID() (uid types.UID) {
	s.do(func() error {
		service, err := kube.Services.Metadata().Get(s.ctx, s.client, metav1.NamespaceDefault, "blog")
		if service != nil {
			uid = service.UID
		}
		return err
	})
	return uid
}

func (s *stage) hasServiceOtherThan(old types.UID) func() (bool, error) {
	return func() (bool, error) {
		uid := s.serviceUID()
		return uid != "" && uid != old, s.err
	}
}
