package vpcnode

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// itemsPerPage bounds the memory that one decoded page takes.
const itemsPerPage = 500

// DescribeInstances serves the SDK's paginator.
func (c *cloud) DescribeInstances(
	ctx context.Context, input *ec2.DescribeInstancesInput, options ...func(*ec2.Options),
) (output *ec2.DescribeInstancesOutput, err error) {
	err = c.call(func(api *operations, paced func(*ec2.Options)) (err error) {
		output, err = api.describeInstances(ctx, input, append(options, paced)...)
		return err
	})
	return output, err
}

// DescribeNetworkInterfaces serves the SDK's paginator.
func (c *cloud) DescribeNetworkInterfaces(
	ctx context.Context, input *ec2.DescribeNetworkInterfacesInput, options ...func(*ec2.Options),
) (output *ec2.DescribeNetworkInterfacesOutput, err error) {
	err = c.call(func(api *operations, paced func(*ec2.Options)) (err error) {
		output, err = api.describeInterfaces(ctx, input, append(options, paced)...)
		return err
	})
	return output, err
}

// instances asks by filter, because asking by id fails whole if one is unknown.
func (c *cloud) instances(ctx context.Context, ids []string) (map[string]instance, error) {
	found := map[string]instance{}
	pages := ec2.NewDescribeInstancesPaginator(c, &ec2.DescribeInstancesInput{
		Filters: []types.Filter{{Name: new("instance-id"), Values: ids}}, MaxResults: new(int32(itemsPerPage)),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, described := range reservation.Instances {
				found[aws.ToString(described.InstanceId)] = fromInstance(described)
			}
		}
	}
	return found, nil
}

// eachInterface visits those that have all the tags and pass all the filters.
// After an error, what visit saw is only a part.
func (c *cloud) eachInterface(ctx context.Context, tagged tags, filters map[string]string, visit func(eni)) error {
	input := &ec2.DescribeNetworkInterfacesInput{MaxResults: new(int32(itemsPerPage))}
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		input.Filters = append(input.Filters, types.Filter{Name: new(name), Values: []string{filters[name]}})
	}
	for _, key := range slices.Sorted(maps.Keys(tagged)) {
		input.Filters = append(input.Filters, types.Filter{Name: new("tag:" + key), Values: []string{tagged[key]}})
	}
	for pages := ec2.NewDescribeNetworkInterfacesPaginator(c, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, described := range page.NetworkInterfaces {
			visit(fromInterface(described))
		}
	}
	return nil
}

func (c *cloud) interfaceByID(ctx context.Context, id string) (_ eni, exists bool, err error) {
	output, err := c.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{NetworkInterfaceIds: []string{id}})
	if hasCode(err, codeNotFound) {
		return eni{}, false, nil
	}
	if err != nil {
		return eni{}, false, err
	}
	for _, described := range output.NetworkInterfaces {
		if aws.ToString(described.NetworkInterfaceId) == id {
			return fromInterface(described), true, nil
		}
	}
	return eni{}, false, nil
}

func fromInstance(described types.Instance) instance {
	host := instance{
		id: aws.ToString(described.InstanceId), instanceType: string(described.InstanceType),
		vpc: aws.ToString(described.VpcId), state: pending,
	}
	if described.State != nil {
		host.state = string(described.State.Name)
	}
	for _, item := range described.NetworkInterfaces {
		e := eni{
			id: aws.ToString(item.NetworkInterfaceId), interfaceType: aws.ToString(item.InterfaceType),
			description: aws.ToString(item.Description), placement: placementOf(item.SubnetId, item.Groups),
		}
		if a := item.Attachment; a != nil {
			e.attachment = attachment{
				id: aws.ToString(a.AttachmentId), instance: host.id, status: string(a.Status),
				card: int(aws.ToInt32(a.NetworkCardIndex)), index: int(aws.ToInt32(a.DeviceIndex)),
				deleteOnTermination: aws.ToBool(a.DeleteOnTermination),
			}
		}
		host.interfaces = append(host.interfaces, e)
	}
	return host
}

func fromInterface(described types.NetworkInterface) eni {
	e := eni{
		id: aws.ToString(described.NetworkInterfaceId), interfaceType: string(described.InterfaceType),
		description: aws.ToString(described.Description), status: string(described.Status), vpc: aws.ToString(described.VpcId),
		placement: placementOf(described.SubnetId, described.Groups), tags: tags{},
	}
	for _, tag := range described.TagSet {
		e.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	if a := described.Attachment; a != nil {
		e.attachment = attachment{id: aws.ToString(a.AttachmentId), instance: aws.ToString(a.InstanceId), status: string(a.Status)}
	}
	return e
}

func placementOf(subnet *string, groups []types.GroupIdentifier) placement {
	var ids []string
	for _, group := range groups {
		ids = append(ids, aws.ToString(group.GroupId))
	}
	return placement{aws.ToString(subnet), sortedSet(ids)}
}
