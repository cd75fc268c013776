package vpcnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

const (
	// reapKey cannot be the name of a Node.
	reapKey = "ec2/leaks"
	// reapDelay gives an instance time to let go of its interfaces.
	reapDelay = time.Minute
)

// reap marks the interfaces that are unused, and deletes those that have stayed so (VN-17 to VN-21).
func (v *invocation) reap(ctx context.Context) error {
	seen, err := v.takeCensus(ctx)
	if err != nil && !v.pass.Deadline.IsZero() && (errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil) {
		return fmt.Errorf("nothing was reaped, because the lists did not finish in time; "+
			"if that lasts, run `lull sweep vpcnode` from a CronJob, which has no deadline: %w", err)
	}
	if err != nil {
		return fmt.Errorf("nothing was reaped: %w", err)
	}
	if len(seen.suspects) == 0 {
		return nil
	}
	config, err := v.config()
	if err != nil {
		return fmt.Errorf("nothing was reaped: %w", err)
	}
	coolDown, unreadable := config.coolDown()
	due := seen.judge(v.pass.Now(), max(v.Grace, coolDown))
	if len(due.unmark)+len(due.mark)+len(due.overdue) > 0 {
		if err := v.checkCluster(ctx, seen); err != nil {
			return fmt.Errorf("nothing was reaped: %w", err)
		}
	}
	for _, at := range due.waits {
		v.reapAt(at)
	}
	if err := v.updateMarks(ctx, due); err != nil {
		return err
	}
	if unreadable != nil {
		v.pass.Note("no interface is deleted while %s", unreadable)
		due.overdue = nil
	}
	return function.Join(v.deleteOverdue(ctx, due.overdue), v.awaitTerminations(ctx, seen))
}

// reapAt sets a timer, so that leaks are deleted whatever the sweep period (VN-23). It sets none while
// reaping is off: no interface is then tagged, so each wake would only set the next timer.
func (v *invocation) reapAt(at time.Time) {
	if v.Reap {
		v.pass.WakeKeyAt(reapKey, at)
	}
}

// awaitTerminations looks again while the instance of a deleted Node still holds interfaces.
func (v *invocation) awaitTerminations(ctx context.Context, seen *census) error {
	strangers := slices.DeleteFunc(slices.Sorted(maps.Keys(seen.hosts)), seen.isNode)
	if !v.Reap {
		return nil
	}
	for ids := range slices.Chunk(strangers, instancesPerCall) {
		described, err := v.ec2.instances(ctx, ids)
		if err != nil {
			return err
		}
		for _, host := range described {
			if host.state == shuttingDown {
				v.reapAt(v.pass.Now().Add(reapDelay))
				return nil
			}
		}
	}
	return nil
}

// takeCensus lists interfaces first, so that whatever had begun
// to use one by then is in the later lists (VN-18).
func (v *invocation) takeCensus(ctx context.Context) (*census, error) {
	seen := &census{
		carriers: map[string]string{}, nodes: map[string]string{}, claimed: map[string]bool{}, hosts: map[string]bool{}, spared: map[string]bool{},
	}
	for _, tie := range ties(v.Cluster) {
		err := v.ec2.eachInterface(ctx, tie, map[string]string{"vpc-id": v.VPC}, func(e eni) { seen.add(e, useOf(e, v.Cluster, v.VPC)) })
		if err != nil {
			return nil, err
		}
	}
	if len(seen.suspects) == 0 {
		return seen, nil
	}
	// Pages come in any order, and may overlap.
	slices.SortStableFunc(seen.suspects, func(a, b suspect) int { return cmp.Compare(a.id, b.id) })
	seen.suspects = slices.CompactFunc(seen.suspects, func(a, b suspect) bool { return a.id == b.id })

	err := kube.Nodes.Each(ctx, v.pass.Kube, kube.Query{}, func(node *corev1.Node) {
		if id := instanceOf(node); id != "" {
			seen.nodes[id] = node.Name
		}
		seen.anonymous = seen.anonymous || node.Spec.ProviderID == ""
	})
	if err == nil {
		err = v.findSpared(ctx, seen)
	}
	if err != nil || len(seen.claimed) == 0 {
		return seen, err
	}
	unfinished := fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))
	err = kube.Pods.Metadata().Each(ctx, v.pass.Kube, kube.Query{Fields: unfinished}, func(pod *metav1.PartialObjectMetadata) {
		seen.claim(pod.Annotations[podENIAnnotation])
	})
	if err != nil {
		return nil, err
	}
	return seen, v.findCarriers(ctx, seen)
}

// findSpared finds the available interfaces that their instance may still want (VN-19): a trunk that we
// have yet to attach, and the VPC CNI's interfaces while some Node does not say which instance it is.
func (v *invocation) findSpared(ctx context.Context, seen *census) error {
	doubtful := map[string][]suspect{}
	for _, s := range seen.suspects {
		awaited := s.use == asTrunk && v.Provision && seen.isNode(s.instance)
		unplaced := s.use == byCNI && seen.anonymous && !seen.isNode(s.instance)
		if s.available && isResourceID(s.instance, "i-") && (awaited || unplaced) {
			doubtful[s.instance] = append(doubtful[s.instance], s)
		}
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(doubtful)), instancesPerCall) {
		described, err := v.ec2.instances(ctx, ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			host := described[id]
			if host.state != running && host.state != pending {
				continue
			}
			trunk, hasTrunk := host.trunk()
			asks, err := v.asksForTrunk(ctx, seen.nodes[id])
			if err != nil {
				return err
			}
			for _, s := range doubtful[id] {
				seen.spared[s.id] = s.use == byCNI || (asks && (!hasTrunk || trunk.id == s.id))
			}
		}
	}
	return nil
}

func (v *invocation) asksForTrunk(ctx context.Context, name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	cni, err := cniNodes.Get(ctx, v.pass.Kube, "", name)
	if err != nil {
		return false, err
	}
	node, err := kube.Nodes.Get(ctx, v.pass.Kube, "", name)
	if node == nil || isAnothers(cni, node) {
		return false, err
	}
	return linuxRole(cmp.Or(cni, &cniNode{}), node) == withTrunk, nil
}

// findCarriers looks up the trunks of unclaimed branches that the lists left
// out, as they do any trunk that lacks the owner pair.
func (v *invocation) findCarriers(ctx context.Context, seen *census) error {
	for _, s := range seen.suspects {
		_, known := seen.carriers[s.trunk]
		if known || s.use != asBranch || s.available || seen.claimed[s.id] || !isResourceID(s.trunk, "eni-") {
			continue
		}
		trunk, _, err := v.ec2.interfaceByID(ctx, s.trunk)
		if err != nil {
			return err
		}
		seen.carriers[s.trunk] = trunk.carrier()
	}
	return nil
}

// updateMarks lifts marks first, since that is what protects (VN-20).
func (v *invocation) updateMarks(ctx context.Context, due cleanup) error {
	for _, s := range due.unmark {
		if err := v.noteRefusal(s.id, v.ec2.unmark(ctx, v.reaper, s)); err != nil {
			return err
		}
	}
	for _, found := range due.mark {
		if err := v.noteRefusal(found.id, v.ec2.mark(ctx, v.reaper, found, timestamp(v.pass.Now()))); err != nil {
			return err
		}
	}
	return nil
}

// noteRefusal leaves only the errors that a redelivery may cure. The engine has
// recorded the others, and set a timer.
func (v *invocation) noteRefusal(id string, err error) error {
	if errors.Is(err, function.ErrPutOff) {
		return nil
	}
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	if refused.code != codeNotFound {
		v.pass.Note("interface %s: %s", id, refused)
	}
	return nil
}
