package demo

import (
	"errors"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/shared/kube"
	"lull.dev/lull/sources"
)

const (
	ec2Instance = "i-0123456789abcdef0"

	ec2Node = `
apiVersion: v1
kind: Node
metadata: {name: ec2-1, labels: {kubernetes.io/os: linux}}
spec: {providerID: "aws:///eu-west-1a/` + ec2Instance + `"}`

	trunkRequest = `
apiVersion: vpcresources.k8s.aws/v1alpha1
kind: CNINode
metadata: {name: ec2-1}
spec: {features: [{name: SecurityGroupsForPods}]}`

	podWithBranch = `
apiVersion: v1
kind: Pod
metadata: {namespace: default, name: payments, annotations: {vpc.amazonaws.com/pod-eni: '[{"eniId":"%s"}]'}}
spec: {nodeName: ec2-1, containers: [{name: payments, image: payments}]}`

	unusedSinceTag = "lull.dev/unused-since"
)

func playVPCNode(s *stage) {
	s.say("EC2 is a simulation here: the real AWS SDK calls a local server. vpcnode has not been run on real EC2.")
	var cloud *ec2sim.Server
	s.do(func() (err error) {
		cloud, err = ec2sim.Start(time.Now)
		return err
	})
	if cloud == nil {
		return
	}
	s.onClose(cloud.Close)
	environment := ec2sim.Environment()
	maps.Copy(environment, map[string]string{
		"VPCNODE_CLUSTER_NAME": "demo", "VPCNODE_VPC_ID": ec2sim.VPC, "AWS_REGION": ec2sim.Region,
		"VPCNODE_EC2_ENDPOINT": cloud.URL, "VPCNODE_PROVISION": "true", "VPCNODE_REAP": "true",
	})
	s.start(environment)

	s.say("An m5.large joins as node ec2-1. vpcnode is at zero, with both of its switches on.")
	cloud.Launch(ec2sim.Instance{ID: ec2Instance})
	s.apply(ec2Node)
	s.expect("the node has a CNINode", s.hasCNINode(true))

	s.say("The VPC CNI asks for security groups for pods.")
	s.apply(trunkRequest)
	var trunk string
	s.expect("one trunk is attached, and the node offers 9 pod interfaces", func() (bool, error) {
		node, err := kube.Nodes.Get(s.ctx, s.client, "", "ec2-1")
		trunks := cloud.Interfaces("trunk")
		if node == nil || len(trunks) != 1 {
			return false, err
		}
		trunk = trunks[0].ID
		offered := node.Status.Capacity["vpc.amazonaws.com/pod-eni"]
		return trunks[0].Attachment.Instance == ec2Instance && offered.Value() == 9, nil
	})
	s.expectAsleep()

	s.collectLeaks(cloud, trunk)

	s.say("The node is deleted.")
	s.remove(kube.Nodes.Kind, "", "ec2-1")
	s.expect("its CNINode is gone", s.hasCNINode(false))
	s.expectAsleep()
}

func (s *stage) collectLeaks(cloud *ec2sim.Server, trunk string) {
	putBranch := func(marked bool) string {
		tags := map[string]string{
			"eks:eni:owner": "eks-vpc-resource-controller", "kubernetes.io/cluster/demo": "owned",
			"vpcresources.k8s.aws/trunk-eni-id": trunk,
		}
		if marked {
			tags[unusedSinceTag] = time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
		}
		return cloud.Put(ec2sim.Interface{Type: "branch", Description: "aws-k8s-branch-eni", Trunk: trunk, Tags: tags})
	}
	used, fresh, old := putBranch(true), putBranch(false), putBranch(true)
	s.say("The demo adds three branch interfaces. Two are tagged as unused for an hour, but a pod holds one of those. A sweep comes:")
	s.apply(podWithBranch, used)
	s.curl(sources.Hint{ID: "sweep-1", Sweep: true})
	s.expect("the pod keeps its branch, the new leak is only tagged, and the old leak is deleted", func() (bool, error) {
		held, kept := cloud.Interface(used)
		if !kept {
			return false, errors.New("a branch in use was deleted")
		}
		tagged, _ := cloud.Interface(fresh)
		_, remains := cloud.Interface(old)
		return held.Tags[unusedSinceTag] == "" && tagged.Tags[unusedSinceTag] != "" && !remains, nil
	})
}

func (s *stage) hasCNINode(wanted bool) func() (bool, error) {
	cniNodes := kube.Resource[metav1.PartialObjectMetadata]{Kind: kube.Kind{
		Group: "vpcresources.k8s.aws", Version: "v1alpha1", Name: "CNINode", Plural: "cninodes", Custom: true,
	}}
	return func() (bool, error) {
		found, err := cniNodes.Get(s.ctx, s.client, "", "ec2-1")
		return (found != nil) == wanted, err
	}
}
