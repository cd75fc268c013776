package vpcnode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func changeTo(id string, verb kube.Verb, reason string, fields ...kube.Field) kube.Change {
	return kube.Change{
		Verb: verb, Object: kube.Ref{APIVersion: "ec2.amazonaws.com/2016-11-15", Kind: "NetworkInterface", Name: id},
		Reason: reason, Fields: fields,
	}
}

func tagField(key, from, to string) kube.Field { return kube.TextField("tags["+key+"]", from, to) }

// request is one call that changes something.
type request struct {
	change kube.Change
	// done is the code of a refusal that means that the work is done already.
	done string
	// passes, if set, picks further refusals that do not last.
	passes func(*refusal) bool
}

// write records a change with client, which decides whether it is sent.
func (c *cloud) write(ctx context.Context, client *kube.Client, r request, send func(*operations, func(*ec2.Options)) error) (made bool, err error) {
	return client.Perform(ctx, r.change, func(*kube.Change) error { return r.classify(c.call(send)) })
}

// classify makes a refusal that lasts Permanent, so that the engine shows it in
// `lull status` and tries again on a timer. EC2's own lag can cause a NotFound.
func (r request) classify(err error) error {
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case !ok:
		return err
	case r.done != "" && refused.code == r.done:
		return nil
	case refused.code == codeNotFound, r.passes != nil && r.passes(refused):
		return err
	}
	return function.Permanent(err)
}

// createTrunk returns a placeholder if it is held back.
func (c *cloud) createTrunk(ctx context.Context, client *kube.Client, order trunkOrder, token string) (id string, err error) {
	id = "new-trunk-for-" + order.instance
	change := changeTo(id, kube.Create, fmt.Sprintf("instance %s has no trunk", order.instance),
		kube.TextField("interfaceType", "", trunkType), kube.TextField("description", "", trunkDescription),
		kube.TextField("subnetId", "", order.subnet), kube.TextField("groups", "", strings.Join(order.groups, ",")))
	// Tagged in the same call, so that no crash can leave one that sweeps miss.
	tagging := types.TagSpecification{ResourceType: types.ResourceTypeNetworkInterface}
	all := order.identity()
	all[createdByTag] = functionName
	for _, key := range slices.Sorted(maps.Keys(all)) {
		tagging.Tags = append(tagging.Tags, types.Tag{Key: new(key), Value: new(all[key])})
		change.Fields = append(change.Fields, tagField(key, "", all[key]))
	}
	_, err = client.Perform(ctx, change, func(change *kube.Change) error {
		err := c.call(func(api *operations, paced func(*ec2.Options)) error {
			output, err := api.create(ctx, &ec2.CreateNetworkInterfaceInput{
				ClientToken: &token, InterfaceType: types.NetworkInterfaceCreationTypeTrunk, Description: new(trunkDescription),
				SubnetId: &order.subnet, Groups: order.groups, TagSpecifications: []types.TagSpecification{tagging},
			}, paced)
			if err != nil {
				return err
			}
			if output.NetworkInterface == nil || output.NetworkInterface.NetworkInterfaceId == nil {
				return errors.New("EC2 CreateNetworkInterface: the reply names no interface")
			}
			id = *output.NetworkInterface.NetworkInterfaceId
			change.Object.Name = id
			return nil
		})
		return request{}.classify(err)
	})
	return id, err
}

func (c *cloud) grantAttach(ctx context.Context, client *kube.Client, id, account string) error {
	const permission = types.InterfacePermissionTypeInstanceAttach
	change := changeTo(id, kube.Patch, "the allocator's account needs to use this trunk",
		kube.TextField("permissions["+account+"]", "", string(permission)))
	r := request{change: change, done: "InvalidPermission.Duplicate"}
	_, err := c.write(ctx, client, r, func(api *operations, paced func(*ec2.Options)) error {
		_, err := api.grant(ctx, &ec2.CreateNetworkInterfacePermissionInput{
			NetworkInterfaceId: &id, AwsAccountId: &account, Permission: permission,
		}, paced)
		return err
	})
	return err
}

func (c *cloud) attach(ctx context.Context, client *kube.Client, id, instance string, index int, isRace func(*refusal) bool) (made bool, err error) {
	change := changeTo(id, kube.Patch, fmt.Sprintf("instance %s needs it attached", instance),
		kube.TextField("attachment.instanceId", "", instance), kube.TextField("attachment.deviceIndex", "", strconv.Itoa(index)))
	return c.write(ctx, client, request{change: change, passes: isRace}, func(api *operations, paced func(*ec2.Options)) error {
		// Unless the card is named, EC2 has been seen to count the same index
		// on another card as taken.
		_, err := api.attach(ctx, &ec2.AttachNetworkInterfaceInput{
			NetworkInterfaceId: &id, InstanceId: &instance, DeviceIndex: new(int32(index)), NetworkCardIndex: new(int32(0)),
		}, paced)
		return err
	})
}

func (c *cloud) deleteOnTermination(ctx context.Context, client *kube.Client, trunk eni) error {
	change := changeTo(trunk.id, kube.Patch, "a trunk must not outlive its instance",
		kube.TextField("attachment.deleteOnTermination", "false", "true"))
	// The attachment is new, so any refusal but IAM's may be lag or a rival's doing.
	r := request{change: change, passes: func(refused *refusal) bool { return refused.code != "UnauthorizedOperation" }}
	_, err := c.write(ctx, client, r, func(api *operations, paced func(*ec2.Options)) error {
		_, err := api.modify(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
			NetworkInterfaceId: &trunk.id,
			Attachment:         &types.NetworkInterfaceAttachmentChanges{AttachmentId: &trunk.attachment.id, DeleteOnTermination: new(true)},
		}, paced)
		return err
	})
	return err
}

func (c *cloud) mark(ctx context.Context, client *kube.Client, found leak, now string) error {
	change := changeTo(found.id, kube.Patch, found.why, tagField(unusedSinceTag, found.unusedSince, now))
	_, err := c.write(ctx, client, request{change: change}, func(api *operations, paced func(*ec2.Options)) error {
		_, err := api.createTags(ctx, &ec2.CreateTagsInput{
			Resources: []string{found.id}, Tags: []types.Tag{{Key: new(unusedSinceTag), Value: &now}},
		}, paced)
		return err
	})
	return err
}

func (c *cloud) unmark(ctx context.Context, client *kube.Client, s suspect) error {
	change := changeTo(s.id, kube.Patch, "it is in use, or may be", tagField(unusedSinceTag, s.unusedSince, ""))
	_, err := c.write(ctx, client, request{change: change}, func(api *operations, paced func(*ec2.Options)) error {
		_, err := api.deleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{s.id}, Tags: []types.Tag{{Key: new(unusedSinceTag)}}}, paced)
		return err
	})
	return err
}

func (c *cloud) deleteInterface(ctx context.Context, client *kube.Client, found leak) error {
	change := changeTo(found.id, kube.Delete, fmt.Sprintf("%s; unused since %s", found.why, timestamp(found.since)))
	_, err := c.write(ctx, client, request{change: change, done: codeNotFound}, func(api *operations, paced func(*ec2.Options)) error {
		_, err := api.delete(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &found.id}, paced)
		return err
	})
	return err
}
