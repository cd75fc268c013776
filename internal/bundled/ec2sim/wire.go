package ec2sim

import (
	"encoding/xml"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	apiVersion = "2016-11-15"
	requestID  = "00000000-0000-4000-8000-000000000000"
)

// params is a request's form, in which lists are numbered from 1.
type params url.Values

func (p params) get(key string) string { return url.Values(p).Get(key) }

func (p params) has(key string) bool { return url.Values(p).Has(key) }

// items gives the keys of a list's items, each of which has the field suffix.
func (p params) items(list, suffix string) []string {
	var keys []string
	for n := 1; p.has(list + "." + strconv.Itoa(n) + suffix); n++ {
		keys = append(keys, list+"."+strconv.Itoa(n))
	}
	return keys
}

func (p params) list(name string) []string {
	var values []string
	for _, key := range p.items(name, "") {
		values = append(values, p.get(key))
	}
	return values
}

func (p params) tags(list string) map[string]string {
	tags := map[string]string{}
	for _, key := range p.items(list, ".Key") {
		tags[p.get(key+".Key")] = p.get(key + ".Value")
	}
	return tags
}

type errorReply struct {
	XMLName   xml.Name `xml:"Response"`
	Code      string   `xml:"Errors>Error>Code"`
	Message   string   `xml:"Errors>Error>Message"`
	RequestID string   `xml:"RequestID"`
}

// reply has the fields of every action's reply.
type reply struct {
	XMLName      xml.Name
	RequestID    string               `xml:"requestId"`
	Return       bool                 `xml:"return,omitempty"`
	Reservations *set[reservationXML] `xml:"reservationSet"`
	Interfaces   *set[interfaceXML]   `xml:"networkInterfaceSet"`
	NextToken    string               `xml:"nextToken,omitempty"`
	Interface    *interfaceXML        `xml:"networkInterface"`
	AttachmentID string               `xml:"attachmentId,omitempty"`
	Permission   *permissionXML       `xml:"interfacePermission"`
}

type permissionXML struct {
	Interface  string `xml:"networkInterfaceId"`
	Account    string `xml:"awsAccountId"`
	Permission string `xml:"permission"`
}

type set[T any] struct {
	Items []T `xml:"item"`
}

type reservationXML struct {
	Instances []instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID         string         `xml:"instanceId"`
	Type       string         `xml:"instanceType"`
	State      string         `xml:"instanceState>name"`
	VPC        string         `xml:"vpcId,omitempty"`
	Subnet     string         `xml:"subnetId,omitempty"`
	Interfaces []interfaceXML `xml:"networkInterfaceSet>item"`
}

type interfaceXML struct {
	ID          string         `xml:"networkInterfaceId"`
	Type        string         `xml:"interfaceType"`
	Description string         `xml:"description"`
	Status      string         `xml:"status"`
	VPC         string         `xml:"vpcId"`
	Subnet      string         `xml:"subnetId"`
	Groups      []groupXML     `xml:"groupSet>item"`
	Tags        *set[tagXML]   `xml:"tagSet"`
	Attachment  *attachmentXML `xml:"attachment"`
}

type groupXML struct {
	ID string `xml:"groupId"`
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type attachmentXML struct {
	ID                  string `xml:"attachmentId"`
	Instance            string `xml:"instanceId,omitempty"`
	Card                int    `xml:"networkCardIndex"`
	Index               int    `xml:"deviceIndex"`
	Status              string `xml:"status"`
	DeleteOnTermination bool   `xml:"deleteOnTermination"`
}

func (r *region) status(value Interface) string {
	switch {
	case value.Trunk != "" && r.behaviour.BranchesShowAssociated:
		return "associated"
	case value.Trunk != "" || value.Attachment.Instance != "":
		return "in-use"
	}
	return "available"
}

func (r *region) encode(value Interface, now time.Time) interfaceXML {
	item := interfaceXML{
		ID: value.ID, Type: value.Type, Description: value.Description, Status: r.status(value),
		VPC: r.subnets[value.Subnet].vpc, Subnet: value.Subnet, Tags: &set[tagXML]{},
	}
	for _, group := range ordered(r, value.Groups) {
		item.Groups = append(item.Groups, groupXML{group})
	}
	for _, key := range ordered(r, slices.Sorted(maps.Keys(value.Tags))) {
		item.Tags.Items = append(item.Tags.Items, tagXML{key, value.Tags[key]})
	}
	if a := value.Attachment; a.Instance != "" {
		item.Attachment = &attachmentXML{value.attachmentID(), a.Instance, a.Card, a.Index, "attached", a.DeleteOnTermination}
		if a.ReadyAt.After(now) {
			item.Attachment.Status = "attaching"
		}
	}
	return item
}

func ordered[T any](r *region, items []T) []T {
	if r.behaviour.Backwards {
		items = slices.Clone(items)
		slices.Reverse(items)
	}
	return items
}
