package vpcnode

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// tryTimeout keeps a silent server from holding up a command, which has no deadline.
const tryTimeout = 20 * time.Second

// operation is a method of the SDK's client.
type operation[In, Out any] = func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

// operations stands in for *ec2.Client. Once that type can be reached from any
// interface value, the linker must keep all of EC2's hundreds of operations.
type operations struct {
	describeInstances  operation[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeInterfaces operation[ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput]
	create             operation[ec2.CreateNetworkInterfaceInput, ec2.CreateNetworkInterfaceOutput]
	grant              operation[ec2.CreateNetworkInterfacePermissionInput, ec2.CreateNetworkInterfacePermissionOutput]
	attach             operation[ec2.AttachNetworkInterfaceInput, ec2.AttachNetworkInterfaceOutput]
	modify             operation[ec2.ModifyNetworkInterfaceAttributeInput, ec2.ModifyNetworkInterfaceAttributeOutput]
	createTags         operation[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	deleteTags         operation[ec2.DeleteTagsInput, ec2.DeleteTagsOutput]
	delete             operation[ec2.DeleteNetworkInterfaceInput, ec2.DeleteNetworkInterfaceOutput]
}

func (s settings) sdkOptions(options *config.LoadOptions) error {
	options.Region = s.Region
	options.HTTPClient = awshttp.NewBuildableClient().WithTimeout(tryTimeout)
	options.Logger = logging.Nop{}
	if !s.InstanceMetadata {
		options.EC2IMDSClientEnableState = imds.ClientDisabled
		// The mode "auto" would ask instance metadata for the region.
		options.DefaultsModeOptions.Mode = aws.DefaultsModeStandard
	}
	return nil
}

// connect calls nothing. The SDK fetches credentials when it first signs a request.
func connect(s settings) (*operations, error) {
	loaded, err := config.LoadDefaultConfig(context.Background(), s.sdkOptions)
	if err != nil {
		return nil, fmt.Errorf("configure the AWS SDK: %w", err)
	}
	client := ec2.NewFromConfig(loaded, func(options *ec2.Options) {
		options.APIOptions = append(options.APIOptions, func(stack *middleware.Stack) error {
			return stack.Build.Add(middleware.BuildMiddlewareFunc("hideWriteTo", hideWriteTo), middleware.After)
		})
		if s.Endpoint != "" {
			options.BaseEndpoint = &s.Endpoint
		}
	})
	return &operations{
		describeInstances: client.DescribeInstances, describeInterfaces: client.DescribeNetworkInterfaces,
		create: client.CreateNetworkInterface, grant: client.CreateNetworkInterfacePermission,
		attach: client.AttachNetworkInterface, modify: client.ModifyNetworkInterfaceAttribute,
		createTags: client.CreateTags, deleteTags: client.DeleteTags, delete: client.DeleteNetworkInterface,
	}, nil
}

// hideWriteTo keeps a quick answer from being cut off. The SDK closes a request's
// body as soon as the answer begins, which can be before the transport has looked
// for the body's end. Read then reports the end, but WriteTo reports a failure,
// on which the transport drops the connection.
func hideWriteTo(ctx context.Context, in middleware.BuildInput, next middleware.BuildHandler) (middleware.BuildOutput, middleware.Metadata, error) {
	request, ok := in.Request.(*smithyhttp.Request)
	if !ok {
		return next.HandleBuild(ctx, in)
	}
	if body, ok := request.GetStream().(io.ReadSeeker); ok {
		hidden, err := request.SetStream(struct{ io.ReadSeeker }{body})
		if err != nil {
			return middleware.BuildOutput{}, middleware.Metadata{}, err
		}
		in.Request = hidden
	}
	return next.HandleBuild(ctx, in)
}
