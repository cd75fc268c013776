package demo

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	virtualNode = `
apiVersion: v1
kind: Node
metadata: {name: virtual-1, labels: {liqo.io/type: virtual-node}}
status: {conditions: [{type: Ready, status: "%s"}]}`

	offloadedPod = `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: web-%d, labels: {liqo.io/shadowPod: "true"}}
spec: {nodeName: virtual-1, containers: [{name: web, image: web}]}`

	offloadedPods = 3
)

func playPodStatus(s *stage) {
	s.apply(virtualNode, "True")
	for i := range offloadedPods {
		s.apply(offloadedPod, i+1)
	}
	s.start(nil)

	s.say("The virtual node virtual-1, with %d offloaded pods, goes down. podstatus is at zero.", offloadedPods)
	s.apply(virtualNode, "False")
	s.expect("every pod is marked", s.marked(offloadedPods))

	s.say("It comes back.")
	s.apply(virtualNode, "True")
	s.expect("no pod is marked", s.marked(0))
	s.expectAsleep()

	s.say("An event is only a hint, so replaying the first one is harmless:")
	before := s.podVersions()
	s.curl(sources.Hint{ID: "replay-1", Action: function.Update, Object: kube.Nodes.Ref("", "virtual-1")})
	after := s.podVersions()
	s.expect("no pod changed", func() (bool, error) {
		if !slices.Equal(before, after) {
			return false, errors.New("the replay changed a pod")
		}
		return true, nil
	})
	s.expectAsleep()
}

func (s *stage) marked(count int) func() (bool, error) {
	return func() (bool, error) {
		pods, err := kube.Pods.Metadata().List(s.ctx, s.client, kube.Query{Labels: "liqo.io/remote-unavailable=true"})
		return len(pods) == count, err
	}
}

func (s *stage) podVersions() (versions []string) {
	s.do(func() error {
		query := kube.Query{Namespace: metav1.NamespaceDefault}
		return kube.Pods.Metadata().Each(s.ctx, s.client, query, func(pod *metav1.PartialObjectMetadata) {
			versions = append(versions, pod.ResourceVersion)
		})
	})
	return versions
}
