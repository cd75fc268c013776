package vpcnode

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/functiontest"
)

// grantedActions are those of the policies for a world's switches.
func grantedActions(w *functiontest.World) []string {
	spec, err := Function.Configure(rig.Of(w).Settings)
	require.NoError(w, err)
	var actions []string
	for file, needed := range map[string]bool{
		"iam-read.json":      true,
		"iam-provision.json": rig.Of(w).Settings["VPCNODE_PROVISION"] == "true",
		"iam-reap.json":      rig.Of(w).Settings["VPCNODE_REAP"] == "true",
	} {
		var document policy
		require.NoError(w, json.Unmarshal(spec.Attachments[file], &document))
		for _, statement := range document.Statement {
			if needed {
				actions = append(actions, statement.Action...)
			}
		}
	}
	return sortedSet(actions)
}

func TestPoliciesGrantExactlyWhatIsCalled(t *testing.T) {
	for name, switches := range map[string][2]string{"neither": {"false", "false"}, "provision": {"true", "false"}, "reap": {"false", "true"}} {
		t.Run(name, func(t *testing.T) {
			w := suite.NewWorld(t)
			rig.Of(w).Settings["VPCNODE_PROVISION"], rig.Of(w).Settings["VPCNODE_REAP"] = switches[0], switches[1]
			w.Configure("VPCNODE_ALLOCATOR_ACCOUNT", "012345678901")
			addN1(w)
			ec2Of(w).Put(branch(""))
			putMarked(w, branch(""), time.Hour)
			putMarked(w, cniInterface(i1), time.Hour)
			w.Sweep().Succeeded()
			called := calledActions(ec2Of(w))
			for _, create := range ec2Of(w).Calls(createInterface) {
				require.True(t, create.Params.Has("TagSpecification.1.Tag.1.Key"))
				called = append(called, "ec2:CreateTags") // IAM asks for it when a create has tags.
			}
			require.Equal(t, grantedActions(w), sortedSet(called))
		})
	}
}

func TestPoliciesBindEachDeletionToTheCluster(t *testing.T) {
	var document policy
	policies := iamPolicies(settings{Cluster: cluster, VPC: "vpc-12345678", Region: "cn-north-1"})
	require.NoError(t, json.Unmarshal(policies["iam-reap.json"], &document))
	require.Len(t, document.Statement, 8)
	for _, statement := range document.Statement {
		bound := statement.Condition
		require.Equal(t, []string{"arn:aws-cn:ec2:cn-north-1:*:network-interface/*"}, statement.Resource)
		require.Equal(t, "true", bound.Null["aws:ResourceTag/lull.dev/keep"])
		require.Contains(t, []map[string]string{
			{"aws:ResourceTag/kubernetes.io/cluster/prod": "owned"}, {"aws:ResourceTag/cluster.k8s.amazonaws.com/name": "prod"},
		}, bound.StringEquals)
		if bound.OneOf != nil {
			require.Equal(t, []string{"eks-vpc-resource-controller", "amazon-vpc-cni"}, bound.OneOf["aws:ResourceTag/eks:eni:owner"])
		} else {
			require.Equal(t, "true", bound.Null["aws:ResourceTag/eks:eni:owner"])
			require.Equal(t, "false", bound.Null["aws:ResourceTag/node.k8s.amazonaws.com/instance_id"])
		}
		if statement.Action[0] == "ec2:DeleteNetworkInterface" {
			require.Equal(t, "arn:aws-cn:ec2:cn-north-1:*:vpc/vpc-12345678", bound.ArnLike["ec2:Vpc"])
		} else {
			require.Equal(t, "lull.dev/unused-since", bound.AllEqual["aws:TagKeys"])
			require.Equal(t, "false", bound.Null["aws:TagKeys"])
		}
	}
}

func TestPoliciesUseTheRegionsPartition(t *testing.T) {
	for region, partition := range map[string]string{
		"eu-west-1": "aws", "us-east-1": "aws", "cn-north-1": "aws-cn", "us-gov-west-1": "aws-us-gov", "eusc-de-east-1": "aws-eusc",
		"us-iso-east-1": "aws-iso", "us-isob-east-1": "aws-iso-b", "eu-isoe-west-1": "aws-iso-e", "us-isof-south-1": "aws-iso-f",
	} {
		policies := iamPolicies(settings{Cluster: strings.Repeat("c", 100), VPC: "vpc-0123456789abcdef0", Region: region})
		for _, file := range []string{"iam-provision.json", "iam-reap.json"} {
			text := string(policies[file])
			require.Contains(t, text, "arn:"+partition+":ec2:"+region)
			require.Equal(t, strings.Count(text, "arn:"), strings.Count(text, "arn:"+partition+":"), region)
			require.Less(t, len(strings.Join(strings.Fields(text), "")), 6144, "IAM's limit for a managed policy")
		}
	}
}
