package ec2sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (r *region) describeInstances(p params, now time.Time) (*reply, error) {
	ids, next, err := r.choose(p, listing{
		idParam: "InstanceId", notFound: "InvalidInstanceID.NotFound", ids: slices.Sorted(maps.Keys(r.instances)),
		knows: func(filter string) bool { return filter == "instance-id" },
		value: func(id, _ string) (string, bool) { return id, true },
	})
	if err != nil {
		return nil, err
	}
	held := map[string][]Interface{}
	for _, value := range r.all(func(id string) *Interface { return r.visible(id, now) }) {
		held[value.Attachment.Instance] = append(held[value.Attachment.Instance], value)
	}
	answer := &reply{Reservations: &set[reservationXML]{}, NextToken: next}
	for _, id := range ids {
		instance := r.instances[id]
		item := instanceXML{ID: id, Type: instance.Type, State: instance.State}
		if instance.State != "terminated" {
			item.VPC, item.Subnet = r.subnets[instance.Subnet].vpc, instance.Subnet
		} else if r.behaviour.TerminatedKeepInterfaces {
			held[id] = instance.lastInterfaces
		}
		for _, value := range ordered(r, held[id]) {
			encoded := r.encode(value, now)
			encoded.Tags, encoded.Attachment.Instance = nil, "" // Not shown here.
			item.Interfaces = append(item.Interfaces, encoded)
		}
		answer.Reservations.Items = append(answer.Reservations.Items, reservationXML{[]instanceXML{item}})
	}
	return answer, nil
}

func (r *region) describeInterfaces(p params, now time.Time) (*reply, error) {
	ids, next, err := r.choose(p, listing{
		idParam: "NetworkInterfaceId", notFound: codeNotFound,
		ids: slices.DeleteFunc(slices.Sorted(maps.Keys(r.interfaces)), func(id string) bool { return r.visible(id, now) == nil }),
		knows: func(filter string) bool {
			return filter == "vpc-id" || filter == "subnet-id" || filter == "status" || strings.HasPrefix(filter, "tag:")
		},
		value: func(id, filter string) (string, bool) {
			value := r.visible(id, now)
			switch filter {
			case "vpc-id":
				return r.subnets[value.Subnet].vpc, true
			case "subnet-id":
				return value.Subnet, true
			case "status":
				return r.status(*value), true
			}
			text, tagged := value.Tags[strings.TrimPrefix(filter, "tag:")]
			return text, tagged
		},
	})
	if err != nil {
		return nil, err
	}
	answer := &reply{Interfaces: &set[interfaceXML]{}, NextToken: next}
	for _, id := range ids {
		answer.Interfaces.Items = append(answer.Interfaces.Items, r.encode(*r.visible(id, now), now))
	}
	return answer, nil
}

// listing is what a describe chooses from.
type listing struct {
	idParam, notFound string
	// ids are sorted.
	ids   []string
	knows func(filter string) bool
	value func(id, filter string) (string, bool)
}

// choose applies a request's ids, filters and paging.
func (r *region) choose(p params, from listing) (ids []string, nextToken string, err error) {
	ids = from.ids
	asked := p.list(from.idParam)
	if len(asked) > 0 {
		if p.has("MaxResults") {
			return nil, "", refuse("InvalidParameterCombination", "MaxResults cannot go with ids")
		}
		for _, id := range asked {
			if !slices.Contains(ids, id) {
				return nil, "", refuse(from.notFound, "there is no %s", id)
			}
		}
		ids = slices.Compact(slices.Sorted(slices.Values(asked)))
	}
	for _, key := range p.items("Filter", ".Name") {
		filter, wanted := p.get(key+".Name"), p.list(key+".Value")
		if !from.knows(filter) {
			return nil, "", refuse(codeInvalid, "the filter %q is not simulated", filter)
		}
		ids = slices.DeleteFunc(ids, func(id string) bool {
			value, present := from.value(id, filter)
			return !present || !slices.Contains(wanted, value)
		})
	}
	if !p.has("MaxResults") {
		return ordered(r, ids), "", nil
	}
	return r.page(p, ids)
}

// page's token is "gap:" or "page:", then the last id sent.
func (r *region) page(p params, ids []string) (page []string, nextToken string, err error) {
	size, err := strconv.Atoi(p.get("MaxResults"))
	if err != nil || size < 1 || ((size < 5 || size > 1000) && !r.behaviour.AnyMaxResults) {
		return nil, "", refuse(codeInvalid, "MaxResults must be from 5 to 1000")
	}
	step, last, _ := strings.Cut(cmp.Or(p.get("NextToken"), "gap:"), ":")
	if step != "gap" && step != "page" {
		return nil, "", refuse("InvalidPaginationToken", "the token is not one of ours")
	}
	if step == "gap" && r.behaviour.EmptyPages {
		return nil, "page:" + last, nil
	}
	page = slices.DeleteFunc(ordered(r, ids), func(id string) bool {
		return last != "" && (id == last || (id < last) != r.behaviour.Backwards)
	})
	size = min(size, cmp.Or(r.behaviour.PageSize, size))
	if len(page) > size {
		return page[:size], "gap:" + page[size-1], nil
	}
	return page, "", nil
}
