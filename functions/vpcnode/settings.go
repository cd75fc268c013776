package vpcnode

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"lull.dev/lull/shared/function"
)

const minGrace = 5 * time.Minute

type settings struct {
	Cluster string `env:"VPCNODE_CLUSTER_NAME" json:"clusterName" required:"true" help:"The cluster's name, as in the tags on its network interfaces"`
	VPC     string `env:"VPCNODE_VPC_ID" json:"vpcID" required:"true" help:"The cluster's VPC. Instances and interfaces in any other are left alone"`
	Region  string `env:"AWS_REGION" json:"region" required:"true" help:"The cluster's AWS region"`

	Provision bool `env:"VPCNODE_PROVISION" json:"provision" envDefault:"false" help:"Write CNINodes, trunk interfaces and node capacity. Not beside AWS's own controller, so not on EKS"`
	Reap      bool `env:"VPCNODE_REAP" json:"reap" envDefault:"false" help:"Tag leaked network interfaces, and delete them after the grace"`

	Grace        time.Duration `env:"VPCNODE_GRACE" json:"grace" envDefault:"10m" help:"How long an interface must have been unused before it is deleted; at least 5m"`
	MaxDeletions int           `env:"VPCNODE_MAX_DELETIONS" json:"maxDeletions" envDefault:"20" help:"The most interfaces deleted in any 10 minutes, by all sweeps and copies together"`

	AllocatorAccount string `env:"VPCNODE_ALLOCATOR_ACCOUNT" json:"allocatorAccount" help:"An AWS account to grant INSTANCE-ATTACH on each new trunk"`
	InstanceLimits   string `env:"VPCNODE_INSTANCE_LIMITS" json:"instanceLimits" help:"CSV text that adds instance types to the built-in table, or corrects them"`
	NodeUpdates      bool   `env:"VPCNODE_NODE_UPDATES" json:"nodeUpdates" envDefault:"false" help:"Have a stock source send every Node update, heartbeats included. The quiet source does not need it"`
	Endpoint         string `env:"VPCNODE_EC2_ENDPOINT" json:"ec2Endpoint" help:"The URL of EC2, in place of the region's or of AWS_ENDPOINT_URL_EC2"`
	InstanceMetadata bool   `env:"VPCNODE_INSTANCE_METADATA" json:"instanceMetadata" envDefault:"false" help:"Let the AWS SDK fall back on the node's own credentials, from instance metadata"`
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdef"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
)

func madeOf(text, alphabet string) bool { return text != "" && strings.Trim(text, alphabet) == "" }

// isResourceID recognises EC2's ids: a prefix, then 8 or 17 hex digits.
func isResourceID(id, prefix string) bool {
	number, ok := strings.CutPrefix(id, prefix)
	return ok && (len(number) == 8 || len(number) == 17) && madeOf(number, hexDigits)
}

// Validate reports every setting that is wrong.
func (s settings) Validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	// This also keeps wildcards out of EC2 filters and IAM conditions.
	check(len(s.Cluster) <= 100 && madeOf(s.Cluster, lowerCase+strings.ToUpper(lowerCase)+digits+"._-"),
		"VPCNODE_CLUSTER_NAME is %.60q: give the name, not an ARN, in at most 100 letters, digits, dots, hyphens and underscores", s.Cluster)
	check(isResourceID(s.VPC, "vpc-"), "VPCNODE_VPC_ID is %.60q: give an id such as vpc-0123456789abcdef0", s.VPC)
	check(madeOf(s.Region, lowerCase+digits+"-") && strings.Contains(s.Region, "-") && madeOf(s.Region[len(s.Region)-1:], digits),
		"AWS_REGION is %.60q: give a region such as eu-west-1", s.Region)
	check(s.Grace >= minGrace, "VPCNODE_GRACE is %s: give at least 5m, so that an interface being set up is never taken for a leak", s.Grace)
	check(s.MaxDeletions >= 0, "VPCNODE_MAX_DELETIONS is %d: give 1 or more, or 0 to tag leaks and delete none", s.MaxDeletions)
	check(s.AllocatorAccount == "" || (len(s.AllocatorAccount) == 12 && madeOf(s.AllocatorAccount, digits)),
		"VPCNODE_ALLOCATOR_ACCOUNT is %.60q: give the account's 12 digits, in quotes if the file is YAML", s.AllocatorAccount)
	endpoint, err := url.Parse(s.Endpoint)
	isURL := err == nil && (endpoint.Scheme == "https" || endpoint.Scheme == "http") && endpoint.Host != "" && endpoint.User == nil
	check(s.Endpoint == "" || isURL,
		"VPCNODE_EC2_ENDPOINT is not valid: give a URL such as https://ec2.eu-west-1.amazonaws.com, with no password")
	if s.InstanceLimits != "" {
		_, err := loadLimits(s.InstanceLimits)
		errs = append(errs, err)
	}
	return function.Join(errs...)
}
