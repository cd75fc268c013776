package vpcnode

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
)

// suspect is the little that a sweep keeps of an interface in scope.
type suspect struct {
	id  string
	use use
	// instance, trunk and unusedSince are the values of its tags.
	instance, trunk, unusedSince string
	marked, available, attached  bool
	fingerprint                  [sha256.Size]byte
}

func suspectOf(e eni, use use) suspect {
	since, marked := e.tags[unusedSinceTag]
	return suspect{
		id: e.id, use: use, instance: e.tags[instanceTag], trunk: e.tags[trunkTag], unusedSince: since,
		marked: marked, available: e.status == available, attached: e.attachment.instance != "", fingerprint: e.fingerprint(),
	}
}

// fingerprint covers what must be unchanged just before a deletion (VN-21). fmt prints a map in key order.
func (e eni) fingerprint() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", e.status, e.description, e.attachment.instance, e.tags))
}

// census is all that is listed before anything is reaped (VN-18).
type census struct {
	suspects []suspect
	// carriers gives the instance that a trunk is attached to, or "".
	carriers map[string]string
	// nodes gives the name of each instance that is a Node.
	nodes map[string]string
	// anonymous means that some Node does not say which instance it is.
	anonymous bool
	// spared holds the available interfaces that a Node waits for, or may.
	spared map[string]bool
	// claimed has every branch as a key, and is true for those that a pod names.
	claimed map[string]bool
	// hosts holds the instances that suspects are attached to.
	hosts map[string]bool
}

func (c *census) add(e eni, use use) {
	if e.interfaceType == trunkType {
		c.carriers[e.id] = e.carrier()
	}
	if use == asBranch {
		c.claimed[e.id] = false
	}
	if use == outOfScope {
		return
	}
	c.suspects = append(c.suspects, suspectOf(e, use))
	if e.attachment.instance != "" {
		c.hosts[e.attachment.instance] = true
	}
}

func (c *census) isNode(instance string) bool { return c.nodes[instance] != "" }

func (e eni) carrier() string {
	if e.interfaceType != trunkType || e.attachment.status != attached {
		return ""
	}
	return e.attachment.instance
}

// claim marks each branch whose id occurs in a pod's annotation. It does not
// parse the text, so a garbled annotation protects as well as a sound one.
func (c *census) claim(annotation string) {
	const prefix, longestID = "eni-", 40
	for text := strings.ToLower(annotation); ; text = text[len(prefix):] {
		start := strings.Index(text, prefix)
		if start < 0 {
			return
		}
		text = text[start:]
		for end := len(prefix) + 1; end <= min(len(text), longestID); end++ {
			if claimed, isBranch := c.claimed[text[:end]]; isBranch && !claimed {
				c.claimed[strings.Clone(text[:end])] = true
			}
		}
	}
}

// whyUnused is empty for an interface that is in use, or may be (VN-19).
func (c *census) whyUnused(s suspect) string {
	switch {
	case c.spared[s.id]:
	case s.use == asTrunk && s.available:
		return "this trunk is attached to nothing"
	case s.use == byCNI && s.available && s.instance != "" && !c.isNode(s.instance):
		return "this interface of the VPC CNI is attached to nothing, and its instance is no Node"
	// We list only this cluster's pods, so an associated branch is known to be unused only on one of our Nodes.
	case s.use == asBranch && !c.claimed[s.id] && (s.available || (!s.attached && c.isNode(c.carriers[s.trunk]))):
		return "no pod names this branch"
	}
	return ""
}

// leak is an unused interface.
type leak struct {
	suspect
	why   string
	since time.Time
}

// cleanup is the writes that a census calls for.
type cleanup struct {
	unmark []suspect
	mark   []leak
	// overdue has the oldest first.
	overdue []leak
	// waits are the times at which the others become overdue.
	waits []time.Time
}

func (c *census) judge(now time.Time, grace time.Duration) cleanup {
	var due cleanup
	overdueAt := func(since time.Time) time.Time { return since.Add(grace + time.Second) }
	for _, s := range c.suspects {
		since, unreadable := time.Parse(time.RFC3339, s.unusedSince)
		found := leak{s, c.whyUnused(s), since}
		switch {
		case found.why == "":
			if s.marked {
				due.unmark = append(due.unmark, s)
			}
		case unreadable != nil || since.After(now):
			due.mark = append(due.mark, found)
			due.waits = append(due.waits, overdueAt(now))
		case now.Sub(since) > grace:
			due.overdue = append(due.overdue, found)
		default:
			due.waits = append(due.waits, overdueAt(since))
		}
	}
	slices.SortFunc(due.overdue, func(a, b leak) int { return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.id, b.id)) })
	return due
}
