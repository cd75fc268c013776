package vpcnode

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	"golang.org/x/time/rate"

	"lull.dev/lull/internal/base/redact"
	"lull.dev/lull/shared/function"
)

// EC2's rate limits are per account, so going faster would starve others in it (VN-22).
const (
	callsPerSecond = 10
	triesPerCall   = 3
)

// cloud is EC2 for one pass. throttled is shared by an invocation's passes.
type cloud struct {
	pass      *function.Pass
	connect   func() (*operations, error)
	limiter   *rate.Limiter
	throttled *atomic.Bool
}

var errThrottled = errors.New("EC2 is throttling, so this invocation makes no more calls")

// call is the only way to EC2, so that every try is paced. send must pass paced on to the SDK.
func (c *cloud) call(send func(api *operations, paced func(*ec2.Options)) error) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	retryer := &pacer{cloud: c, RetryerV2: retry.NewStandard(func(options *retry.StandardOptions) {
		options.MaxAttempts, options.MaxBackoff, options.RateLimiter = triesPerCall, 4*time.Second, ratelimit.None
	})}
	err = send(api, func(options *ec2.Options) { options.Retryer = retryer })
	if err == nil {
		return nil
	}
	if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
		c.throttled.Store(true)
	}
	return explain(err, retryer.IsErrorRetryable(err))
}

// pacer is the SDK's retryer, with its waits moved to the invocation's clock
// and every try counted against the process's rate.
type pacer struct {
	aws.RetryerV2
	cloud   *cloud
	backOff time.Duration
}

func (p *pacer) RetryDelay(attempt int, cause error) (_ time.Duration, err error) {
	p.backOff, err = p.RetryerV2.RetryDelay(attempt, cause)
	return 0, err
}

func (p *pacer) GetAttemptToken(ctx context.Context) (release func(error) error, err error) {
	pass := p.cloud.pass
	if err := pass.Sleep(ctx, p.backOff); err != nil {
		return nil, err
	}
	if p.cloud.throttled.Load() {
		return nil, errThrottled
	}
	now := pass.Now()
	turn := p.cloud.limiter.ReserveN(now, 1)
	if err := pass.Sleep(ctx, turn.DelayFrom(now)); err != nil {
		turn.CancelAt(now)
		return nil, err
	}
	return p.RetryerV2.GetAttemptToken(ctx)
}

const codeNotFound = "InvalidNetworkInterfaceID.NotFound"

// refusal is a 4xx from EC2 that the same call would meet again.
type refusal struct{ action, code, message string }

func (r *refusal) Error() string {
	return fmt.Sprintf("EC2 refused %s with %s: %s", r.action, r.code, r.message)
}

func hasCode(err error, code string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.code == code
}

// explain picks out refusals, and shortens the SDK's other errors enough for
// their cause to fit into a reply.
func explain(err error, retryable bool) error {
	failed, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	// A refusal by STS, say, is about credentials and says nothing of a node.
	if inner, ok := errors.AsType[*smithy.OperationError](failed.Err); ok {
		return fmt.Errorf("EC2 %s: no AWS credentials; give the account a role through IRSA or Pod Identity: %w", failed.OperationName, inner)
	}
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	cause, understood := errors.AsType[smithy.APIError](err)
	if !answered || !understood {
		return fmt.Errorf("EC2 %s: %w", failed.OperationName, failed.Err)
	}
	status := response.HTTPStatusCode()
	if status/100 == 4 && status != 429 && !retryable {
		return &refusal{failed.OperationName, cause.ErrorCode(), redact.Clip(cause.ErrorMessage(), 300)}
	}
	return fmt.Errorf("EC2 %s: %w", failed.OperationName, cause)
}
