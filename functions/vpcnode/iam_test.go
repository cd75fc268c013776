package vpcnode

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/internal/test/rig"
)

// grantedActions are those of the policies for a world's switches.
func grantedActions(w *rig.World) []string {
	spec, err := Function.Configure(w.Settings)
	require.NoError(w, err)
	var actions []string
	for file, needed := range map[string]bool{
		"iam-read.json":      true,
		"iam-provision.json": w.Settings["VPCNODE_PROVISION"] == "true",
		"iam-reap.json":      w.Settings["VPCNODE_REAP"] == "true",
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
			w.Settings["VPCNODE_PROVISION"], w.Settings["VPCNODE_REAP"], w.Settings["VPCNODE_ALLOCATOR_ACCOUNT"] = switches[0], switches[1], "012345678901"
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
	require.NoError(t, json.Unmarshal(iamPolicies(settings{Cluster: cluster, VPC: "vpc-12345678", Region: "cn-north-1"})["iam-reap.json"], &document))
	require.Len(t, document.Statement, 4)
	for _, statement := range document.Statement {
		bound := statement.Condition
		require.Equal(t, []string{"arn:aws-cn:ec2:cn-north-1:*:network-interface/*"}, statement.Resource)
		require.Equal(t, "true", bound.Null["aws:ResourceTag/lull.dev/keep"])
		require.Contains(t, []map[string]string{
			{"aws:ResourceTag/eks:eni:owner": "eks-vpc-resource-controller", "aws:ResourceTag/kubernetes.io/cluster/prod": "owned"},
			{"aws:ResourceTag/eks:eni:owner": "amazon-vpc-cni", "aws:ResourceTag/cluster.k8s.amazonaws.com/name": "prod"},
		}, bound.StringEquals)
		if statement.Action[0] == "ec2:DeleteNetworkInterface" {
			require.Equal(t, "arn:aws-cn:ec2:cn-north-1:*:vpc/vpc-12345678", bound.ArnLike["ec2:Vpc"])
		} else {
			require.Equal(t, "lull.dev/unused-since", bound.AllEqual["aws:TagKeys"])
			require.Equal(t, "false", bound.Null["aws:TagKeys"])
		}
	}
}
