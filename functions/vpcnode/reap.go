package vpcnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// reap is VN-17 to VN-21.
func (v *invocation) reap(ctx context.Context) error {
	seen, err := v.takeCensus(ctx)
	if err != nil && !v.pass.Deadline.IsZero() && (errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil) {
		return fmt.Errorf("nothing was reaped, because the lists did not finish in time; if that lasts, run `lull sweep vpcnode` from a CronJob, which has no deadline: %w", err)
	} else if err != nil {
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
	// Deletions come last, so that a redelivery for the tags' sake does not
	// multiply the cap.
	if err := v.updateMarks(ctx, due); err != nil {
		return err
	}
	if unreadable != nil {
		v.pass.Note("no interface is deleted while %s", unreadable)
		return nil
	}
	return v.deleteOverdue(ctx, due.overdue)
}

// takeCensus is VN-18. Interfaces are listed first, so that whatever had begun
// to use one by then is in the later lists.
func (v *invocation) takeCensus(ctx context.Context) (*census, error) {
	seen := &census{carriers: map[string]string{}, nodes: map[string]bool{}, claimed: map[string]bool{}}
	for _, owner := range []tags{ownerPair(v.Cluster), cniPair(v.Cluster)} {
		err := v.ec2.eachInterface(ctx, owner, map[string]string{"vpc-id": v.VPC}, func(e eni) { seen.add(e, useOf(e, v.Cluster, v.VPC)) })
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

	err := kube.Nodes.Each(ctx, v.reaper, kube.Query{}, func(node *corev1.Node) {
		if id := instanceOf(node); id != "" {
			seen.nodes[id] = true
		}
	})
	if err != nil || len(seen.claimed) == 0 {
		return seen, err
	}
	unfinished := fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))
	err = kube.Pods.Metadata().Each(ctx, v.reaper, kube.Query{Fields: unfinished}, func(pod *metav1.PartialObjectMetadata) {
		seen.claim(pod.Annotations[podENIAnnotation])
	})
	if err != nil {
		return nil, err
	}
	return seen, v.findCarriers(ctx, seen)
}

// findCarriers looks up the trunks of unclaimed branches that the lists left
// out, as they do any trunk that lacks the owner pair.
func (v *invocation) findCarriers(ctx context.Context, seen *census) error {
	for _, s := range seen.suspects {
		if _, known := seen.carriers[s.trunk]; known || s.use != asBranch || s.available || seen.claimed[s.id] || !isResourceID(s.trunk, "eni-") {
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

// updateMarks is VN-20. Marks are lifted first, since that is what protects.
func (v *invocation) updateMarks(ctx context.Context, due harvest) error {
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

// noteRefusal leaves only the errors that a redelivery may cure.
func (v *invocation) noteRefusal(id string, err error) error {
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return err
	}
	if refused.code != codeNotFound {
		v.pass.Note("interface %s: %s", id, refused)
	}
	return nil
}

// deleteOverdue is VN-21.
func (v *invocation) deleteOverdue(ctx context.Context, overdue []leak) error {
	var errs []error
	deleted := 0
	for i, found := range overdue {
		if deleted == v.MaxDeletions {
			v.pass.Note("%d overdue interfaces wait for a later sweep: VPCNODE_MAX_DELETIONS is %d", len(overdue)-i, v.MaxDeletions)
			break
		}
		fresh, exists, err := v.ec2.interfaceByID(ctx, found.id)
		if err != nil {
			return function.Join(append(errs, err)...)
		}
		if !exists || fresh.fingerprint() != found.fingerprint {
			continue
		}
		err = v.ec2.deleteInterface(ctx, v.reaper, found)
		// A call that failed in any other way may have taken effect.
		if _, refused := errors.AsType[*refusal](err); !refused {
			deleted++
		}
		errs = append(errs, v.noteRefusal(found.id, err))
	}
	return function.Join(errs...)
}
