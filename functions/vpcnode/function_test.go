package vpcnode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"lull.dev/lull/internal/base/fieldpath"
	"lull.dev/lull/internal/bundled/ec2sim"
	"lull.dev/lull/internal/test/rig"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/functiontest"
	"lull.dev/lull/shared/kube"
)

func TestBadSettingsNameTheirVariable(t *testing.T) {
	for variable, values := range map[string][]string{
		"VPCNODE_CLUSTER_NAME":      {"", "pr*d", "arn:aws:eks:eu-west-1:1:cluster/prod"},
		"VPCNODE_VPC_ID":            {"", "vpc-*", "subnet-0123abcd"},
		"AWS_REGION":                {"", "eu-west-1a", "example.com/eu-west-1"},
		"VPCNODE_REAP":              {"sure"},
		"VPCNODE_GRACE":             {"4m59s", "600", "-1h"},
		"VPCNODE_MAX_DELETIONS":     {"-1", "all"},
		"VPCNODE_ALLOCATOR_ACCOUNT": {"12345678901", "1234-5678-90"},
		"VPCNODE_EC2_ENDPOINT":      {"127.0.0.1:1", "http://user:hunter2@127.0.0.1:1"},
		"VPCNODE_INSTANCE_LIMITS":   {"limits.csv"},
	} {
		for _, value := range values {
			environment := maps.Clone(suite.Settings)
			environment[variable] = value
			_, err := Function.Configure(environment)
			require.ErrorContains(t, err, variable, value)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestOnlyProvisioningMayWriteToKubernetes(t *testing.T) {
	spec, err := Function.Configure(map[string]string{"VPCNODE_REAP": "true"})
	require.True(t, function.IsUnset(err))
	for _, permission := range spec.Permissions {
		if permission.Kind != kube.Events.Kind {
			require.Subset(t, []string{"get", "list"}, permission.Verbs, permission.Kind)
		}
	}
	require.Empty(t, spec.Finalizers, "uninstalling must not strip upstream's")
	require.Empty(t, spec.Upstream.Conflict)

	spec, err = Function.Configure(suite.Settings)
	require.NoError(t, err)
	require.Equal(t, []function.Finalizer{{Kind: cniNodes.Kind, Name: "networking.k8s.aws/resource-cleanup"}}, spec.Finalizers)
	require.NotEmpty(t, spec.Upstream.Conflict)
}

func TestInstanceMetadataIsOffUnlessEnabled(t *testing.T) {
	var off, on awsconfig.LoadOptions
	require.NoError(t, settings{}.sdkOptions(&off))
	require.NoError(t, settings{InstanceMetadata: true}.sdkOptions(&on))
	require.Equal(t, imds.ClientDisabled, off.EC2IMDSClientEnableState)
	require.Equal(t, aws.DefaultsModeStandard, off.DefaultsModeOptions.Mode)
	require.Equal(t, imds.ClientDefaultEnableState, on.EC2IMDSClientEnableState)
}

func TestTheSDKsOwnVariableNamesTheEndpoint(t *testing.T) {
	w := suite.NewWorld(t)
	t.Setenv("AWS_ENDPOINT_URL_EC2", ec2Of(w).URL)
	t.Setenv("AWS_ENDPOINT_URL", ec2Of(w).URL)
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false")
	w.Configure("VPCNODE_EC2_ENDPOINT", "")
	addReadyN1(w)
}

// lateWriter keeps request bodies, so that their end can be looked for
// after the SDK has closed it.
type lateWriter struct {
	aws.HTTPClient
	bodies *[]io.Reader
}

func (l lateWriter) Do(request *http.Request) (*http.Response, error) {
	*l.bodies = append(*l.bodies, request.Body)
	return l.HTTPClient.Do(request)
}

func TestAQuickAnswerDoesNotFailItsRequest(t *testing.T) {
	w := suite.NewWorld(t)
	api, err := connect(settings{Region: ec2sim.Region, Endpoint: ec2Of(w).URL})
	require.NoError(t, err)
	var bodies []io.Reader
	_, err = api.describeInterfaces(t.Context(), &ec2.DescribeNetworkInterfacesInput{}, func(options *ec2.Options) {
		options.HTTPClient = lateWriter{options.HTTPClient, &bodies}
	})
	require.NoError(t, err)
	require.Len(t, bodies, 1)
	_, err = io.Copy(io.Discard, bodies[0])
	require.NoError(t, err)
}

func TestOnlyEC2sOwnAnswerIsARefusal(t *testing.T) {
	answer := func(status int) error {
		return &awshttp.ResponseError{ResponseError: &smithyhttp.ResponseError{
			Response: &smithyhttp.Response{Response: &http.Response{StatusCode: status}}, Err: &smithy.GenericAPIError{Code: "Denied"},
		}}
	}
	fromEC2 := func(cause error) error {
		return &smithy.OperationError{ServiceID: "EC2", OperationName: createInterface, Err: cause}
	}
	isRefusal := func(err error) bool {
		_, refused := errors.AsType[*refusal](err)
		return refused
	}
	require.True(t, isRefusal(explain(fromEC2(answer(403)), false)))
	require.False(t, isRefusal(explain(fromEC2(answer(400)), true)))
	require.False(t, isRefusal(explain(fromEC2(answer(429)), false)))
	require.False(t, isRefusal(explain(fromEC2(answer(501)), false)))
	fromSTS := explain(fromEC2(fmt.Errorf("get credentials: %w", &smithy.OperationError{ServiceID: "STS", Err: answer(403)})), false)
	require.False(t, isRefusal(fromSTS))
	require.ErrorContains(t, fromSTS, "no AWS credentials")
}

func TestTheQuietSourceSeesCapacityAndNoHeartbeat(t *testing.T) {
	watched := func(edit func(*corev1.Node)) string {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}}
		node.Status.Capacity = corev1.ResourceList{podENICapacity: resource.MustParse("9")}
		edit(node)
		data, err := json.Marshal(node)
		require.NoError(t, err)
		return fmt.Sprint(fieldpath.Texts(data, watches(settings{})[1].Fields))
	}
	before := watched(func(*corev1.Node) {})
	require.Equal(t, before, watched(func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, LastHeartbeatTime: metav1.Now()}}
		node.Labels["team"], node.Annotations["note"], node.Status.Capacity["cpu"] = "a", "b", resource.MustParse("1")
	}))
	for _, edit := range []func(*corev1.Node){
		func(node *corev1.Node) { node.Status.Capacity[podENICapacity] = resource.MustParse("0") },
		func(node *corev1.Node) { node.Spec.ProviderID = "aws:///a/" + i1 },
		func(node *corev1.Node) { node.Annotations[stateAnnotation] = "x" },
		labelled(eniConfigLabel, "b"),
	} {
		require.NotEqual(t, before, watched(edit))
	}
	require.NotContains(t, watches(settings{})[1].On, function.Update)
	require.Contains(t, watches(settings{NodeUpdates: true})[1].On, function.Update)
}

func TestTheConfinementAdmitsOurKeysAlone(t *testing.T) {
	// A policy outlives its deletion for a moment, so it covers only this node.
	const name = "confined"
	w := suite.NewWorld(t)
	var validations []map[string]string
	for _, check := range nodeConfinement().Checks {
		validations = append(validations, map[string]string{"expression": check.Expression, "message": check.Message})
	}
	encoded, err := json.Marshal(validations)
	require.NoError(t, err)
	ec2Of(w).Launch(ec2sim.Instance{ID: i1})
	addCNINode(w, addNode(w, name, i1, func(node *corev1.Node) {
		node.Status.Capacity = corev1.ResourceList{"cpu": resource.MustParse("2")}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	}), sgpp)
	w.Apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status], resourceNames: [%[1]s]}]
  validations: %[2]s
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, name, encoded))
	try := func(patch string) error {
		_, err := rig.Of(w).Dynamic(kube.Nodes.Kind, "").Patch(t.Context(), name, types.MergePatchType, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		return err
	}
	rig.Eventually(t, "the policy is in force", func() bool { return try(`{"metadata":{"labels":{"a":"b"}}}`) != nil })
	for patch, message := range map[string]string{
		`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`: "these may not change",
		`{"metadata":{"annotations":{"a":"b"}}}`:                       "in metadata.annotations",
		`{"status":{"capacity":{"cpu":null}}}`:                         "in status.capacity",
		`{"status":{"allocatable":{"cpu":"64"}}}`:                      "in status.allocatable",
	} {
		require.ErrorContains(t, try(patch), message)
	}
	event(w, name).Succeeded()
	require.Equal(t, map[string]int64{"cpu": 2, podENICapacity: 9}, capacityOf(w, name))
	functiontest.Edit(w, cniNodes, "", name, func(cni *cniNode) { cni.Spec.Features = nil })
	event(w, name).Succeeded()
	require.Equal(t, map[string]int64{"cpu": 2}, capacityOf(w, name))
}
