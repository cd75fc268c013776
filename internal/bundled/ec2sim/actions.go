package ec2sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	codeNotFound = "InvalidNetworkInterfaceID.NotFound"
	codeInvalid  = "InvalidParameterValue"
	// createdPrefix starts the id of each interface that a call creates.
	createdPrefix = "eni-0c"
)

func (r *region) perform(action string, p params, now time.Time) (*reply, error) {
	var edit func(*Interface, params, time.Time) (*reply, error)
	id := p.get("NetworkInterfaceId")
	switch action {
	case "DescribeInstances":
		return r.describeInstances(p, now)
	case "DescribeNetworkInterfaces":
		return r.describeInterfaces(p, now)
	case "CreateNetworkInterface":
		return r.create(p, now)
	case "DeleteNetworkInterface":
		return r.delete(id, now)
	case "AttachNetworkInterface":
		edit = r.attach
	case "ModifyNetworkInterfaceAttribute":
		edit = r.modify
	case "CreateNetworkInterfacePermission":
		edit = r.grant
	case "CreateTags":
		id, edit = p.get("ResourceId.1"), createTags
	case "DeleteTags":
		id, edit = p.get("ResourceId.1"), deleteTags
	default:
		return nil, refuse("InvalidAction", "the action %q is not simulated", action)
	}
	if p.has("ResourceId.2") {
		return nil, refuse(codeInvalid, "tagging several resources at once is not simulated")
	}
	value, err := r.find(id, now)
	if err != nil {
		return nil, err
	}
	answer, err := edit(&value, p, now)
	if err == nil {
		r.revise(id, &value, now)
	}
	return answer, err
}

// find gives a write the truth, unless the interface is too new to be known.
func (r *region) find(id string, now time.Time) (Interface, error) {
	value := r.current(id)
	if value == nil || r.visible(id, now) == nil {
		return Interface{}, refuse(codeNotFound, "there is no %s", id)
	}
	return value.clone(), nil
}

func (r *region) inUse(id string) error {
	if r.behaviour.VagueInUse {
		return refuse(codeInvalid, "%s is currently in use", id)
	}
	return refuse("InvalidNetworkInterface.InUse", "%s is in use", id)
}

// tokenUse is the first request that bore a client token, and what it made.
type tokenUse struct {
	request string
	made    Interface
}

func (r *region) create(p params, now time.Time) (*reply, error) {
	token, request := p.get("ClientToken"), url.Values(p).Encode()
	if len(token) > 64 {
		return nil, refuse(codeInvalid, "a client token has at most 64 characters")
	}
	if earlier, used := r.tokens[token]; used && (r.current(earlier.made.ID) != nil || !r.behaviour.TokensEndWithInterface) {
		if earlier.request != request {
			return nil, refuse("IdempotentParameterMismatch", "this token was used with other parameters")
		}
		return &reply{Interface: new(r.encode(earlier.made, now))}, nil
	}
	value := Interface{
		Type: cmp.Or(p.get("InterfaceType"), "interface"), Description: p.get("Description"),
		Subnet: p.get("SubnetId"), Groups: p.list("SecurityGroupId"), Tags: p.tags("TagSpecification.1.Tag"),
	}
	if err := r.checkPlacement(value); err != nil {
		return nil, err
	}
	if len(value.Tags) > 0 && p.get("TagSpecification.1.ResourceType") != "network-interface" {
		return nil, refuse(codeInvalid, "the tags must be for a network-interface")
	}
	r.created++
	value.ID = fmt.Sprintf("%s%015x", createdPrefix, r.created)
	r.revise(value.ID, &value, now)
	if token != "" {
		r.tokens[token] = tokenUse{request, value}
	}
	return &reply{Interface: new(r.encode(value, now))}, nil
}

func (r *region) checkPlacement(value Interface) error {
	subnet, exists := r.subnets[value.Subnet]
	if !exists {
		return refuse("InvalidSubnetID.NotFound", "there is no subnet %q", value.Subnet)
	}
	for _, group := range value.Groups {
		if !r.groups[group] {
			return refuse("InvalidGroup.NotFound", "there is no security group %q", group)
		}
	}
	neighbours := slices.DeleteFunc(r.all(r.current), func(other Interface) bool { return other.Subnet != value.Subnet })
	if len(neighbours) >= subnet.addresses {
		return refuse("InsufficientFreeAddressesInSubnet", "%s is full", value.Subnet)
	}
	return nil
}

func (r *region) attach(value *Interface, p params, now time.Time) (*reply, error) {
	instance, exists := r.instances[p.get("InstanceId")]
	index, badIndex := strconv.Atoi(p.get("DeviceIndex"))
	card, badCard := strconv.Atoi(cmp.Or(p.get("NetworkCardIndex"), "0"))
	held := slices.DeleteFunc(r.all(r.current), func(other Interface) bool { return other.Attachment.Instance != instance.ID })
	switch {
	case badIndex != nil || badCard != nil:
		return nil, refuse(codeInvalid, "DeviceIndex and NetworkCardIndex must be numbers")
	case !exists:
		return nil, refuse("InvalidInstanceID.NotFound", "there is no %s", p.get("InstanceId"))
	case instance.State != "running" && instance.State != "stopped":
		return nil, refuse("IncorrectState", "%s is %s", instance.ID, instance.State)
	case r.status(*value) != "available":
		return nil, r.inUse(value.ID)
	case r.subnets[value.Subnet].vpc != r.subnets[instance.Subnet].vpc:
		return nil, refuse("InvalidParameterCombination", "%s and %s are in different VPCs", value.ID, instance.ID)
	case slices.ContainsFunc(held, func(other Interface) bool { return other.Attachment.Card == card && other.Attachment.Index == index }):
		return nil, refuse(codeInvalid, "device index '%d' of %s is taken", index, instance.ID)
	case len(held) >= instance.MaxInterfaces:
		return nil, refuse("AttachmentLimitExceeded", "%s can have only %d interfaces", instance.ID, instance.MaxInterfaces)
	}
	value.Attachment = Attachment{
		Instance: instance.ID, Card: card, Index: index,
		DeleteOnTermination: r.behaviour.DeleteOnTerminationStartsOn, ReadyAt: now.Add(r.behaviour.AttachTime),
	}
	return &reply{AttachmentID: value.attachmentID()}, nil
}

func (r *region) modify(value *Interface, p params, _ time.Time) (*reply, error) {
	id := p.get("Attachment.AttachmentId")
	if id == "" {
		return nil, refuse("MissingParameter", "the attachment's id is needed")
	}
	if value.Attachment.Instance == "" || id != value.attachmentID() {
		return nil, refuse("InvalidAttachmentID.NotFound", "there is no %s", id)
	}
	wanted := p.get("Attachment.DeleteOnTermination") == "true"
	if r.behaviour.ModifiesOnce && value.Attachment.DeleteOnTermination == wanted {
		return nil, refuse(codeInvalid, "%s has this value", id)
	}
	value.Attachment.DeleteOnTermination = wanted
	return &reply{Return: true}, nil
}

func (r *region) grant(value *Interface, p params, _ time.Time) (*reply, error) {
	account, permission := p.get("AwsAccountId"), p.get("Permission")
	switch {
	case account == "" || permission != "INSTANCE-ATTACH":
		return nil, refuse(codeInvalid, "only INSTANCE-ATTACH for an account is simulated")
	case !slices.Contains(value.Grants, account):
		value.Grants = append(value.Grants, account)
	case r.behaviour.GrantsOnce:
		return nil, refuse("InvalidPermission.Duplicate", "%s has this permission", account)
	}
	return &reply{Permission: &permissionXML{value.ID, account, permission}}, nil
}

func createTags(value *Interface, p params, _ time.Time) (*reply, error) {
	maps.Copy(value.Tags, p.tags("Tag"))
	return &reply{Return: true}, nil
}

// deleteTags removes every tag if none is named, and a tag that is named with
// a value only if it has that value.
func deleteTags(value *Interface, p params, _ time.Time) (*reply, error) {
	named := p.items("Tag", ".Key")
	if len(named) == 0 {
		clear(value.Tags)
	}
	for _, item := range named {
		if key := p.get(item + ".Key"); !p.has(item+".Value") || p.get(item+".Value") == value.Tags[key] {
			delete(value.Tags, key)
		}
	}
	return &reply{Return: true}, nil
}

func (r *region) delete(id string, now time.Time) (*reply, error) {
	value, err := r.find(id, now)
	if err != nil {
		return nil, err
	}
	if value.Attachment.Instance != "" || (value.Trunk != "" && r.behaviour.BranchesResistDeletion) {
		return nil, r.inUse(id)
	}
	r.revise(id, nil, now)
	return &reply{Return: true}, nil
}
