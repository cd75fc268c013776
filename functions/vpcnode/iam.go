package vpcnode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

type policy struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid       string
	Effect    string
	Action    []string
	Resource  []string
	Condition condition `json:",omitzero"`
}

type condition struct {
	StringEquals map[string]string   `json:",omitempty"`
	OneOf        map[string][]string `json:"StringLike,omitempty"`
	ArnLike      map[string]string   `json:",omitempty"`
	AllEqual     map[string]string   `json:"ForAllValues:StringEquals,omitempty"`
	Null         map[string]string   `json:",omitempty"`
}

// iamPolicies gives the policy that every mode needs, and what each switch adds
// to it. A setting that is missing shows as its name, which matches nothing.
func iamPolicies(s settings) map[string][]byte {
	scope := iamScope{cmp.Or(s.Cluster, "VPCNODE_CLUSTER_NAME"), cmp.Or(s.VPC, "VPCNODE_VPC_ID"), cmp.Or(s.Region, "AWS_REGION")}
	return map[string][]byte{
		"iam-read.json":      allowing(scope.read()),
		"iam-provision.json": allowing(scope.provision()),
		"iam-reap.json":      allowing(scope.reap()),
	}
}

func allowing(statements []statement) []byte {
	for i := range statements {
		statements[i].Effect = "Allow"
	}
	text, _ := json.MarshalIndent(policy{Version: "2012-10-17", Statement: statements}, "", "  ") // Strings always encode.
	return append(text, '\n')
}

type iamScope struct{ cluster, vpc, region string }

// partitions has the start of the regions' names, for each partition but the commercial one.
var partitions = map[string]string{
	"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc",
	"us-iso-": "aws-iso", "us-isob-": "aws-iso-b", "eu-isoe-": "aws-iso-e", "us-isof-": "aws-iso-f",
}

func partitionOf(region string) string {
	for prefix, partition := range partitions {
		if strings.HasPrefix(region, prefix) {
			return partition
		}
	}
	return "aws"
}

func (s iamScope) arns(resources ...string) []string {
	var arns []string
	for _, resource := range resources {
		arns = append(arns, fmt.Sprintf("arn:%s:ec2:%s:*:%s", partitionOf(s.region), s.region, resource))
	}
	return arns
}

func (s iamScope) inVPC() map[string]string {
	return map[string]string{"ec2:Vpc": s.arns("vpc/" + s.vpc)[0]}
}

func (t tags) asConditions(prefix string) map[string]string {
	conditions := map[string]string{}
	for key, value := range t {
		conditions[prefix+"/"+key] = value
	}
	return conditions
}

func (s iamScope) read() []statement {
	// Describe calls cannot be limited to resources.
	return []statement{{
		Sid: "Describe", Action: []string{"ec2:DescribeInstances", "ec2:DescribeNetworkInterfaces"}, Resource: []string{"*"},
		Condition: condition{StringEquals: map[string]string{"aws:RequestedRegion": s.region}},
	}}
}

func (s iamScope) provision() []statement {
	interfaces, owned := s.arns("network-interface/*"), ownerPair(s.cluster)
	create := []string{"ec2:CreateNetworkInterface"}
	return []statement{
		{Sid: "CreateTaggedTrunks", Action: create, Resource: interfaces, Condition: condition{StringEquals: owned.asConditions("aws:RequestTag")}},
		{Sid: "CreateInTheVPC", Action: create, Resource: s.arns("subnet/*", "security-group/*"), Condition: condition{ArnLike: s.inVPC()}},
		{
			Sid: "TagOnCreate", Action: []string{"ec2:CreateTags"}, Resource: interfaces,
			Condition: condition{StringEquals: map[string]string{"ec2:CreateAction": "CreateNetworkInterface"}},
		},
		{
			Sid: "AttachOwnTrunks", Action: []string{"ec2:AttachNetworkInterface", "ec2:CreateNetworkInterfacePermission"}, Resource: interfaces,
			Condition: condition{StringEquals: owned.asConditions("aws:ResourceTag"), ArnLike: s.inVPC()},
		},
		{
			// A trunk adopted from an older upstream may lack the cluster's tag.
			Sid: "DeleteTrunksOnTermination", Action: []string{"ec2:ModifyNetworkInterfaceAttribute"}, Resource: interfaces,
			Condition: condition{StringEquals: tags{ownerTag: owned[ownerTag]}.asConditions("aws:ResourceTag"), ArnLike: s.inVPC()},
		},
		// These calls name an instance too. The statements above still bind them.
		{Sid: "OnInstances", Action: []string{"ec2:AttachNetworkInterface", "ec2:ModifyNetworkInterfaceAttribute"}, Resource: s.arns("instance/*")},
	}
}

// reap has IAM hold us to the tags and the VPC of our scope (VN-17). It cannot see descriptions.
func (s iamScope) reap() []statement {
	const owner, instance = "aws:ResourceTag/" + ownerTag, "aws:ResourceTag/" + instanceTag
	var statements []statement
	for i, tie := range ties(s.cluster) {
		tied := tie.asConditions("aws:ResourceTag")
		withOwner := condition{StringEquals: tied, OneOf: map[string][]string{owner: {upstreamOwner, cniOwner}}}
		fromOlderCNI := condition{StringEquals: tied, Null: map[string]string{owner: "true", instance: "false"}}
		statements = append(statements, s.markAndDelete(fmt.Sprint("WithOwner", i+1), withOwner)...)
		statements = append(statements, s.markAndDelete(fmt.Sprint("FromOlderCNI", i+1), fromOlderCNI)...)
	}
	return statements
}

func (s iamScope) markAndDelete(name string, tagged condition) []statement {
	const kept = "aws:ResourceTag/" + keepTag
	deleting, marking := tagged, tagged
	deleting.ArnLike, deleting.Null = s.inVPC(), map[string]string{kept: "true"}
	// Removing the unused mark protects an interface, so that right must not depend on a condition key that a
	// tagging call might lack.
	marking.AllEqual = map[string]string{"aws:TagKeys": unusedSinceTag}
	// DeleteTags with no keys removes every tag, and would pass ForAllValues.
	marking.Null = map[string]string{kept: "true", "aws:TagKeys": "false"}
	maps.Copy(deleting.Null, tagged.Null)
	maps.Copy(marking.Null, tagged.Null)
	interfaces := s.arns("network-interface/*")
	return []statement{
		{Sid: "Mark" + name, Action: []string{"ec2:CreateTags", "ec2:DeleteTags"}, Resource: interfaces, Condition: marking},
		{Sid: "Delete" + name, Action: []string{"ec2:DeleteNetworkInterface"}, Resource: interfaces, Condition: deleting},
	}
}
