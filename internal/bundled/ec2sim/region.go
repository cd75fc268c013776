package ec2sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Instance is an EC2 instance. Launch fills in what is left empty.
type Instance struct {
	ID, Type, State, Subnet string
	Groups                  []string
	// MaxInterfaces is how many can be attached.
	MaxInterfaces int

	// lastInterfaces are those it had when it was terminated.
	lastInterfaces []Interface
}

// Interface is a network interface. Put fills in what is left empty.
type Interface struct {
	ID, Type, Description, Subnet string
	Groups                        []string
	Tags                          map[string]string
	// Attachment is zero unless it is attached.
	Attachment Attachment
	// Trunk is the interface that a branch is associated with.
	Trunk string
	// Grants are the accounts that may attach it.
	Grants []string
}

// Attachment ties an interface to an instance.
type Attachment struct {
	Instance            string
	Card, Index         int
	DeleteOnTermination bool
	// ReadyAt is when "attaching" becomes "attached".
	ReadyAt time.Time
}

func (i Interface) clone() Interface {
	i.Groups, i.Grants = slices.Clone(i.Groups), slices.Clone(i.Grants)
	i.Tags = maps.Clone(i.Tags)
	if i.Tags == nil {
		i.Tags = map[string]string{}
	}
	return i
}

func (i Interface) attachmentID() string { return "eni-attach-" + strings.TrimPrefix(i.ID, "eni-") }

// revision is an interface as describes show it from some time on.
type revision struct {
	from time.Time
	// value is nil once it is deleted.
	value *Interface
}

type subnet struct {
	vpc       string
	addresses int
}

// region is the server's state.
type region struct {
	behaviour  Behaviour
	subnets    map[string]subnet
	groups     map[string]bool
	instances  map[string]Instance
	interfaces map[string][]revision
	tokens     map[string]tokenUse
	// put and created count the ids given out by Put and to calls.
	put, created int
}

func newRegion() region {
	return region{
		subnets: map[string]subnet{Subnet: {VPC, 1 << 16}}, groups: map[string]bool{Group: true},
		instances: map[string]Instance{}, interfaces: map[string][]revision{}, tokens: map[string]tokenUse{},
	}
}

// current is the truth about an interface, or nil.
func (r *region) current(id string) *Interface {
	if revisions := r.interfaces[id]; len(revisions) > 0 {
		return revisions[len(revisions)-1].value
	}
	return nil
}

// visible is what a describe shows of an interface, or nil.
func (r *region) visible(id string, now time.Time) *Interface {
	for _, revision := range slices.Backward(r.interfaces[id]) {
		if !revision.from.After(now) {
			return revision.value
		}
	}
	return nil
}

func (r *region) all(view func(id string) *Interface) []Interface {
	var found []Interface
	for _, id := range slices.Sorted(maps.Keys(r.interfaces)) {
		if value := view(id); value != nil {
			found = append(found, value.clone())
		}
	}
	return found
}

// revise records the effect of a call.
func (r *region) revise(id string, value *Interface, now time.Time) {
	r.interfaces[id] = append(r.interfaces[id], revision{now.Add(r.behaviour.Lag), value})
}

func (r *region) set(value Interface) string {
	value = value.clone()
	if value.ID == "" {
		r.put++
		value.ID = fmt.Sprintf("eni-0b%015x", r.put)
	}
	value.Type, value.Subnet = cmp.Or(value.Type, "interface"), cmp.Or(value.Subnet, Subnet)
	if len(value.Groups) == 0 {
		value.Groups = []string{Group}
	}
	r.interfaces[value.ID] = []revision{{value: &value}}
	return value.ID
}

// AddSubnet adds a subnet with room for so many interfaces, and security groups.
func (s *Server) AddSubnet(id, vpc string, addresses int, groups ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subnets[id] = subnet{vpc, addresses}
	for _, group := range groups {
		s.groups[group] = true
	}
}

// Launch adds an instance with its primary interface, or replaces the figures
// of one that exists. By default it is a running m5.large.
func (s *Server) Launch(instance Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	instance.Type, instance.State = cmp.Or(instance.Type, "m5.large"), cmp.Or(instance.State, "running")
	instance.Subnet, instance.MaxInterfaces = cmp.Or(instance.Subnet, Subnet), cmp.Or(instance.MaxInterfaces, 3)
	if _, exists := s.instances[instance.ID]; !exists {
		s.set(Interface{Subnet: instance.Subnet, Groups: instance.Groups, Attachment: Attachment{Instance: instance.ID, DeleteOnTermination: true}})
	}
	s.instances[instance.ID] = instance
}

// Terminate ends an instance, which describes go on listing. Its interfaces are
// deleted or become available, as their attachments say.
func (s *Server) Terminate(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	instance, everything := s.instances[id], s.all(s.current)
	instance.State = "terminated"
	for _, held := range everything {
		if held.Attachment.Instance != id {
			continue
		}
		instance.lastInterfaces = append(instance.lastInterfaces, held)
		if held.Attachment.DeleteOnTermination {
			delete(s.interfaces, held.ID)
		} else {
			held.Attachment = Attachment{}
			s.set(held)
		}
		for _, branch := range everything {
			if branch.Trunk == held.ID && !s.behaviour.BranchesOutliveTrunk {
				branch.Trunk = ""
				s.set(branch)
			}
		}
	}
	s.instances[id] = instance
}

// Put adds or replaces an interface, as another actor would, and returns its id.
func (s *Server) Put(value Interface) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set(value)
}

// Remove deletes an interface, as another actor would.
func (s *Server) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.interfaces, id)
}

// Interface is the truth about one interface, whatever describes show.
func (s *Server) Interface(id string) (value Interface, exists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.current(id); found != nil {
		return found.clone(), true
	}
	return Interface{}, false
}

// Interfaces is the truth about those of one type, or about all if that is
// empty, in order of id.
func (s *Server) Interfaces(ofType string) []Interface {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(s.all(s.current), func(value Interface) bool { return ofType != "" && value.Type != ofType })
}

// Snapshot is the true state as sorted lines. Two runs that did the same work
// have equal snapshots: it leaves out times, and the ids that calls were given.
func (s *Server) Snapshot() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	steady := func(text string) string {
		if _, err := time.Parse(time.RFC3339, text); err == nil {
			return "(time)"
		}
		if strings.HasPrefix(text, createdPrefix) {
			return "(created)"
		}
		return text
	}
	var lines []string
	for _, instance := range s.instances {
		lines = append(lines, fmt.Sprintln(instance.ID, instance.Type, instance.State))
	}
	for _, value := range s.all(s.current) {
		for key, text := range value.Tags {
			value.Tags[key] = steady(text)
		}
		a := value.Attachment
		lines = append(lines, fmt.Sprintf("%s %s %q %s %v tags=%v instance=%s card=%d index=%d deleteOnTermination=%t trunk=%s grants=%v\n",
			steady(value.ID), value.Type, value.Description, value.Subnet, value.Groups, value.Tags,
			a.Instance, a.Card, a.Index, a.DeleteOnTermination, steady(value.Trunk), value.Grants))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
