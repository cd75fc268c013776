package vpcnode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

// errLeftAlone ends a pass with no verdict and no failure.
var errLeftAlone = errors.New("the instance is left alone")

// notYet means that EC2 must catch up. It says with what.
type notYet string

func (n notYet) Error() string { return string(n) }

// setUp brings one managed node to a verdict, attaching a trunk if it needs one (VN-10 to VN-14).
type setUp struct {
	*invocation
	cni   *cniNode
	node  *corev1.Node
	role  role
	table limitTable

	// What this pass has done, and EC2's reads may not show yet.
	token, created, granted, attached, tied string
	metLimit                                bool
}

func (s *setUp) run(ctx context.Context) (verdict, error) {
	const firstPause, longestPause = 500 * time.Millisecond, 4 * time.Second
	found, ok, err := s.verdictFromBatch(s.role, s.node)
	if ok || err != nil {
		return found, err
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		attachedBefore := s.attached
		found, err := s.step(ctx)
		if _, waiting := errors.AsType[notYet](err); !waiting {
			return found, err
		}
		if s.attached != attachedBefore {
			continue // It may be ready at once.
		}
		// A sweep has other nodes to see to.
		if s.pass.InSweep {
			return verdict{}, err
		}
		if outOfTime := s.pass.Sleep(ctx, pause); outOfTime != nil {
			return verdict{}, err
		}
	}
}

func (s *setUp) step(ctx context.Context) (verdict, error) {
	id := instanceOf(s.node)
	described, err := s.ec2.instances(ctx, []string{id})
	if err != nil {
		return verdict{}, err
	}
	host, err := s.admit(s.node, described)
	if err != nil {
		return verdict{}, err
	}
	success := s.table.verdictOnType(s.role, host)
	if success.outcome != ready || s.role != withTrunk {
		return success, nil
	}
	if trunk, ok := host.trunk(); ok {
		return success, s.finish(ctx, trunk)
	}
	if s.attached != "" {
		return verdict{}, notYet(fmt.Sprintf("instance %s does not show trunk %s yet", id, s.attached))
	}
	return s.provide(ctx, host, success)
}

// admit lets through only a running instance in our VPC (VN-10).
func (v *invocation) admit(node *corev1.Node, described map[string]instance) (instance, error) {
	host, known := described[instanceOf(node)]
	switch {
	case !known:
		return host, fmt.Errorf("EC2 does not know instance %s in %s", instanceOf(node), v.Region)
	case host.state == pending:
		return host, fmt.Errorf("instance %s is still pending", host.id)
	case host.state != running:
		v.pass.Note("Node %s is left alone: instance %s is %s", node.Name, host.id, host.state)
	case host.vpc != v.VPC:
		v.pass.Note("Node %s is left alone: instance %s is in %s, not %s", node.Name, host.id, host.vpc, v.VPC)
	default:
		return host, nil
	}
	return host, errLeftAlone
}

// finish ties a trunk to its instance, and waits for the attachment (VN-14).
func (s *setUp) finish(ctx context.Context, trunk eni) error {
	if trunk.wouldOutliveInstance() && s.tied != trunk.attachment.id {
		if err := s.ec2.deleteOnTermination(ctx, s.provisioner, trunk); err != nil {
			return err
		}
		s.tied = trunk.attachment.id
	}
	if trunk.attachment.status != attached {
		return notYet(fmt.Sprintf("trunk %s is %s", trunk.id, trunk.attachment.status))
	}
	return nil
}

// provide finds or creates a trunk for an instance that shows none, and attaches it (VN-11 to VN-13).
func (s *setUp) provide(ctx context.Context, host instance, success verdict) (verdict, error) {
	primary, ok := host.atIndex(0)
	if !ok {
		return verdict{}, notYet(fmt.Sprintf("instance %s shows no primary interface", host.id))
	}
	index, ok := host.freeIndex(s.table[host.instanceType])
	if !ok {
		return failure(host, creationFailed, "instance %s has no free device index for a trunk", host.id), nil
	}
	order := trunkOrder{s.Cluster, host.id, primary.placement}
	if name, given := eniConfigName(s.cni, s.node); given {
		config, err := s.readENIConfig(ctx, name)
		if err != nil {
			return verdict{}, err
		}
		if config == nil {
			return failure(host, eniConfigNotFound, "there is no ENIConfig %.80q", name), nil
		}
		order.placement = order.overriddenBy(config)
	}
	trunk, err := s.findSpare(ctx, order)
	if err != nil {
		return verdict{}, err
	}
	if trunk == "" {
		trunk, err = s.create(ctx, order)
	}
	if err == nil {
		err = s.attach(ctx, trunk, host.id, index)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		if !function.IsPermanent(err) {
			return verdict{}, notYet(refused.Error())
		}
		return failure(host, creationFailed, "%s", refused), nil
	}
	return success, err
}

func (s *setUp) readENIConfig(ctx context.Context, name string) (*eniConfig, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	config, err := eniConfigs.Get(ctx, s.provisioner, "", name)
	if kube.IsMissingKind(err) {
		return nil, nil
	}
	return config, err
}

// findSpare searches by subnet, not by our VPC (VN-24). An ENIConfig can put a trunk
// where it will never attach, and each attempt must not then leave another.
func (s *setUp) findSpare(ctx context.Context, order trunkOrder) (id string, err error) {
	err = s.ec2.eachInterface(ctx, order.identity(), map[string]string{"status": available, "subnet-id": order.subnet}, func(spare eni) {
		if order.isMetBy(spare) && (id == "" || spare.id < id) {
			id = spare.id
		}
	})
	return id, err
}

// create records the attempt first, so that whoever follows a crash, or runs
// beside us, sends the same token.
func (s *setUp) create(ctx context.Context, order trunkOrder) (string, error) {
	attempt := currentAttempt(s.cni.Annotations[attemptAnnotation], s.pass.Now())
	marked := s.cni.clone()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, attemptAnnotation, attempt)
	marked, err := cniNodes.Patch(ctx, s.provisioner, s.cni, marked, kube.Edit{Reason: "a trunk is about to be created"})
	if err != nil {
		return "", err
	}
	s.cni = marked
	if token := order.token(attempt); token != s.token {
		s.created, err = s.ec2.createTrunk(ctx, s.provisioner, order, token)
		if err != nil {
			return "", err
		}
		s.token = token
	}
	return s.created, nil
}

// attach returns nil only if the call was held back, as in a plan. After a real one it returns notYet,
// since EC2 takes time to attach.
func (s *setUp) attach(ctx context.Context, trunk, instance string, index int) error {
	if s.AllocatorAccount != "" && s.granted != trunk {
		if err := s.ec2.grantAttach(ctx, s.provisioner, trunk, s.AllocatorAccount); err != nil {
			return err
		}
		s.granted = trunk
	}
	made, err := s.ec2.attach(ctx, s.provisioner, trunk, instance, index, s.mayBeRace)
	if err != nil {
		return err
	}
	if !made {
		return s.finish(ctx, eni{id: trunk, description: trunkDescription, attachment: attachment{id: "planned", status: attached}})
	}
	s.attached = trunk
	return notYet(fmt.Sprintf("trunk %s is %s", trunk, attaching))
}

// mayBeRace picks the refusals of an attach that a rival, or EC2's own lag, would cause.
func (s *setUp) mayBeRace(refused *refusal) bool {
	switch refused.code {
	case "InvalidNetworkInterface.InUse":
		return true
	case "InvalidParameterValue":
		message := strings.ToLower(refused.message)
		return strings.Contains(message, "device index") || strings.Contains(message, "in use")
	case "AttachmentLimitExceeded":
		first := !s.metLimit
		s.metLimit = true
		return first
	}
	return false
}
