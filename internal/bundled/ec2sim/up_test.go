package ec2sim

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADivertedChildHasNothingOfTheUsersAccount(t *testing.T) {
	simulator, err := ForUp.Start(nil, true)
	require.NoError(t, err)
	defer simulator.Close()
	environment := map[string]string{"PATH": "/bin", "AWS_REGION": "us-east-2", "VPCNODE_INSTANCE_METADATA": "true"}
	environment[endpointVariable] = "https://ec2-fips.example"
	for _, name := range []string{
		"ACCESS_KEY_ID", "SESSION_TOKEN", "PROFILE", "CONFIG_FILE", "ENDPOINT_URL_EC2", "ROLE_ARN", "WEB_IDENTITY_TOKEN_FILE",
		"CONTAINER_CREDENTIALS_FULL_URI", "EC2_METADATA_DISABLED",
	} {
		environment["AWS_"+name] = "the user's"
	}
	require.True(t, simulator.Divert(environment))
	wanted := Environment()
	maps.Copy(wanted, map[string]string{
		"PATH": "/bin", "AWS_REGION": "us-east-2", "VPCNODE_INSTANCE_METADATA": "false", endpointVariable: simulator.(*mirror).URL,
	})
	require.Equal(t, wanted, environment)
}
