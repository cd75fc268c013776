package vpcnode

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"lull.dev/lull/shared/kube"
)

// Names that Kubernetes, the VPC CNI and upstream have fixed.
const (
	osLabel          = "kubernetes.io/os"
	betaOSLabel      = "beta.kubernetes.io/os"
	computeTypeLabel = "eks.amazonaws.com/compute-type"
	trunkLabel       = "vpc.amazonaws.com/has-trunk-attached"
	eniConfigLabel   = "vpc.amazonaws.com/eniConfig"

	podENICapacity   = "vpc.amazonaws.com/pod-eni"
	addressCapacity  = "vpc.amazonaws.com/PrivateIPv4Address"
	podENIAnnotation = "vpc.amazonaws.com/pod-eni"

	finalizer               = "networking.k8s.aws/resource-cleanup"
	securityGroupsFeature   = "SecurityGroupsForPods"
	customNetworkingFeature = "CustomNetworking"

	cniConfigName     = "amazon-vpc-cni"
	oldControllerName = "vpc-resource-controller"
	windowsIPAMKey    = "enable-windows-ipam"
	windowsPrefixKey  = "enable-windows-prefix-delegation"
	coolDownKey       = "branch-eni-cooldown"

	instanceTag       = "node.k8s.amazonaws.com/instance_id"
	clusterTag        = "cluster.k8s.amazonaws.com/name"
	ownerTag          = "eks:eni:owner"
	ownedByPrefix     = "kubernetes.io/cluster/"
	noManageTag       = "node.k8s.amazonaws.com/no_manage"
	trunkTag          = "vpcresources.k8s.aws/trunk-eni-id"
	trunkDescription  = "aws-k8s-trunk-eni"
	branchDescription = "aws-k8s-branch-eni"

	cniDescriptionPrefix = "aws-K8S-"
	upstreamOwner        = "eks-vpc-resource-controller"
	cniOwner             = "amazon-vpc-cni"
	upstreamManager      = "vpc-resource-controller"
)

// What lull stores. A name stands for one format: another format needs another name.
const (
	stateAnnotation    = "lull.dev/vpc-state"
	featuresAnnotation = "lull.dev/cninode-features"
	replacedAnnotation = "lull.dev/cninode-replaced"
	attemptAnnotation  = "lull.dev/trunk-attempt"

	createdByTag   = "lull.dev/created-by"
	unusedSinceTag = "lull.dev/unused-since"
	keepTag        = "lull.dev/keep"
)

// The keys of a Node that decisions depend on.
var (
	nodeLabels      = []string{osLabel, betaOSLabel, computeTypeLabel, trunkLabel, eniConfigLabel}
	nodeAnnotations = []string{stateAnnotation, featuresAnnotation, replacedAnnotation}
	capacityKeys    = []string{podENICapacity, addressCapacity}
)

var (
	cniNodes = kube.Resource[cniNode]{Kind: kube.Kind{
		Group: "vpcresources.k8s.aws", Version: "v1alpha1", Name: "CNINode", Plural: "cninodes", Custom: true,
	}}
	eniConfigs = kube.Resource[eniConfig]{Kind: kube.Kind{
		Group: "crd.k8s.amazonaws.com", Version: "v1alpha1", Name: "ENIConfig", Plural: "eniconfigs", Custom: true, Optional: true,
	}}
)

type cniNode struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Features []feature `json:"features,omitempty"`
		Tags     tags      `json:"tags,omitempty"`
		// ManagedBy is empty for upstream, whose place we take.
		ManagedBy string `json:"managedBy,omitempty"`
	} `json:"spec"`
}

type feature struct {
	Name  string `json:"name,omitempty"`
	Value string `json:"value,omitempty"`
}

func (c *cniNode) feature(name string) (value string, present bool) {
	for _, feature := range c.Spec.Features {
		if feature.Name == name {
			return feature.Value, true
		}
	}
	return "", false
}

type eniConfig struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Subnet         string   `json:"subnet,omitempty"`
		SecurityGroups []string `json:"securityGroups,omitempty"`
	} `json:"spec"`
}

type tags map[string]string

// ownerPair marks a cluster's trunks and branches.
func ownerPair(cluster string) tags {
	return tags{ownerTag: upstreamOwner, ownedByPrefix + cluster: "owned"}
}

func (t tags) include(wanted tags) bool {
	for key, value := range wanted {
		if t[key] != value {
			return false
		}
	}
	return true
}

// instance is what the rules use of an EC2 instance.
type instance struct {
	id, instanceType, state, vpc string
	interfaces                   []eni
}

// eni is what the rules use of a network interface. One that was read as part
// of an instance has no tags.
type eni struct {
	id, interfaceType, description, status, vpc string
	placement
	tags       tags
	attachment attachment
}

// placement is where an interface lives. Its groups are sorted.
type placement struct {
	subnet string
	groups []string
}

// attachment is zero for an interface that has none.
type attachment struct {
	id, instance, status string
	card, index          int
	deleteOnTermination  bool
}

// Values of the fields above.
const (
	trunkType    = "trunk"
	available    = "available"
	attaching    = "attaching"
	attached     = "attached"
	pending      = "pending"
	running      = "running"
	shuttingDown = "shutting-down"
)
