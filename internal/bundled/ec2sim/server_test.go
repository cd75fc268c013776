package ec2sim

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"
)

const host = "i-00000000000000001"

// bench calls a server through the SDK, with no retries. Its client is built
// without the SDK's config loader, so it has no other source of credentials.
type bench struct {
	*testing.T
	*Server
	client  func() *ec2.Client // A func, so that the linker can drop unused operations.
	seconds atomic.Int64
}

func newBench(t *testing.T, behaviour Behaviour) *bench {
	for name, value := range Environment() {
		t.Setenv(name, value)
	}
	b := &bench{T: t}
	var err error
	b.Server, err = Start(func() time.Time { return time.Unix(b.seconds.Load(), 0) })
	require.NoError(t, err)
	t.Cleanup(b.Close)
	b.Behave(behaviour)
	b.Launch(Instance{ID: host})
	client := ec2.New(ec2.Options{
		Region: Region, BaseEndpoint: &b.URL, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: "simulated"}, nil
		}),
	})
	b.client = func() *ec2.Client { return client }
	return b
}

// code is a call's error code, or "" for success.
func code[T any](_ T, err error) string {
	if refused, ok := errors.AsType[smithy.APIError](err); ok {
		return refused.ErrorCode()
	} else if err != nil {
		return "no reply"
	}
	return ""
}

func (b *bench) create(token, subnet string, groups ...string) (string, error) {
	output, err := b.client().CreateNetworkInterface(b.Context(), &ec2.CreateNetworkInterfaceInput{
		ClientToken: &token, SubnetId: &subnet, Groups: groups, InterfaceType: "trunk",
	})
	if err != nil {
		return "", err
	}
	return *output.NetworkInterface.NetworkInterfaceId, nil
}

func (b *bench) mustCreate(token string) string {
	id, err := b.create(token, Subnet)
	require.NoError(b, err)
	return id
}

func (b *bench) attach(id string, index int32) string {
	return code(b.client().AttachNetworkInterface(b.Context(), &ec2.AttachNetworkInterfaceInput{
		NetworkInterfaceId: &id, InstanceId: new(host), DeviceIndex: &index,
	}))
}

func (b *bench) delete(id string) string {
	return code(b.client().DeleteNetworkInterface(b.Context(), &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &id}))
}

// status is an interface's status and its attachment's, or an error code.
func (b *bench) status(id string) string {
	output, err := b.client().DescribeNetworkInterfaces(b.Context(), &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []string{id}})
	if err != nil {
		return code(output, err)
	}
	found := output.NetworkInterfaces[0]
	if found.Attachment != nil {
		return string(found.Status) + " " + string(found.Attachment.Status)
	}
	return string(found.Status)
}

func TestWritesShowLate(t *testing.T) {
	b := newBench(t, Behaviour{Lag: 10 * time.Second, AttachTime: 15 * time.Second})
	id := b.mustCreate("a")
	require.Equal(t, codeNotFound, b.status(id))
	require.Equal(t, codeNotFound, b.attach(id, 1))
	b.seconds.Add(10)
	require.Empty(t, b.attach(id, 1))
	require.Equal(t, "available", b.status(id))
	require.Equal(t, "InvalidNetworkInterface.InUse", b.delete(id))
	b.seconds.Add(10)
	require.Equal(t, "in-use attaching", b.status(id))
	b.seconds.Add(5)
	require.Equal(t, "in-use attached", b.status(id))
}

func TestTokens(t *testing.T) {
	for _, ends := range []bool{false, true} {
		b := newBench(t, Behaviour{TokensEndWithInterface: ends})
		id := b.mustCreate("a")
		require.Equal(t, id, b.mustCreate("a"))
		require.NotEqual(t, id, b.mustCreate("b"))
		require.Equal(t, "IdempotentParameterMismatch", code(b.create("a", Subnet, Group)))
		require.Empty(t, b.delete(id))
		require.Equal(t, ends, b.mustCreate("a") != id)
	}
}

func TestRefusals(t *testing.T) {
	b := newBench(t, Behaviour{})
	b.AddSubnet("subnet-full", VPC, 0)
	require.Equal(t, "InvalidSubnetID.NotFound", code(b.create("a", "subnet-none")))
	require.Equal(t, "InvalidGroup.NotFound", code(b.create("a", Subnet, "sg-none")))
	require.Equal(t, "InsufficientFreeAddressesInSubnet", code(b.create("a", "subnet-full")))
	first, second, third := b.mustCreate("a"), b.mustCreate("b"), b.mustCreate("c")
	require.Equal(t, []string{"", "InvalidNetworkInterface.InUse", codeInvalid, "", "AttachmentLimitExceeded"},
		[]string{b.attach(first, 1), b.attach(first, 2), b.attach(second, 1), b.attach(second, 2), b.attach(third, 3)})
	for want, input := range map[string]ec2.DescribeInstancesInput{
		"InvalidInstanceID.NotFound":  {InstanceIds: []string{"i-00000000"}},
		"":                            {Filters: []types.Filter{{Name: new("instance-id"), Values: []string{"i-00000000"}}}},
		"InvalidParameterCombination": {InstanceIds: []string{host}, MaxResults: new(int32(5))},
		codeInvalid:                   {MaxResults: new(int32(4))},
	} {
		require.Equal(t, want, code(b.client().DescribeInstances(t.Context(), &input)))
	}
}

func TestFiltersAndPages(t *testing.T) {
	b := newBench(t, Behaviour{PageSize: 2, EmptyPages: true, Backwards: true})
	var ids []string
	for _, team := range []string{"a", "b", "c", "a"} {
		ids = append(ids, b.Put(Interface{Tags: map[string]string{"team": team}}))
	}
	b.Put(Interface{Tags: map[string]string{"team": "a"}, Trunk: "eni-1"})
	input := &ec2.DescribeNetworkInterfacesInput{MaxResults: new(int32(5)), Filters: []types.Filter{
		{Name: new("tag:team"), Values: []string{"a", "b"}}, {Name: new("status"), Values: []string{"available"}},
	}}
	var pages [][]string
	for more := true; more; more = input.NextToken != nil {
		output, err := b.client().DescribeNetworkInterfaces(t.Context(), input)
		require.NoError(t, err)
		var page []string
		for _, found := range output.NetworkInterfaces {
			page = append(page, *found.NetworkInterfaceId)
		}
		pages, input.NextToken = append(pages, page), output.NextToken
	}
	require.Equal(t, [][]string{nil, {ids[3], ids[1]}, nil, {ids[0]}}, pages)
}

func TestTerminationFreesOrDeletes(t *testing.T) {
	b := newBench(t, Behaviour{})
	trunk := b.Put(Interface{Type: "trunk", Attachment: Attachment{Instance: host, Index: 2, DeleteOnTermination: true}})
	secondary, branch := b.Put(Interface{Attachment: Attachment{Instance: host, Index: 1}}), b.Put(Interface{Trunk: trunk})
	require.Equal(t, "in-use", b.status(branch))
	b.Terminate(host)
	require.Equal(t, []string{codeNotFound, "available", "available"}, []string{b.status(trunk), b.status(secondary), b.status(branch)})
}

func TestFaultsAreLoggedAndSnapshotsCompare(t *testing.T) {
	calm, faulty := newBench(t, Behaviour{}), newBench(t, Behaviour{})
	calm.mustCreate("a")
	require.NotEqual(t, calm.Snapshot(), faulty.Snapshot())

	require.Empty(t, faulty.delete(faulty.mustCreate("earlier")))
	remove := faulty.Intercept("CreateNetworkInterface", Fail(ErrThrottled))
	require.Equal(t, "RequestLimitExceeded", code(faulty.create("b", Subnet)))
	remove()
	faulty.Intercept("", LoseReply)
	require.Equal(t, "no reply", code(faulty.create("c", Subnet)))
	require.Len(t, faulty.Calls("CreateNetworkInterface"), 3)
	require.Equal(t, calm.Snapshot(), faulty.Snapshot())
}
