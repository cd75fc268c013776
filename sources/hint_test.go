package sources_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lull.dev/lull/shared/function"
	"lull.dev/lull/sources"
)

func TestDataThatIsEncodedTwiceIsNamedAsSuch(t *testing.T) {
	twice := sources.Hint{Action: function.Add, Body: []byte(`"{\"kind\":\"Node\",\"name\":\"n1\"}"`)}
	_, err := sources.Parse(new(twice.Event("test")))
	require.ErrorContains(t, err, "JSON string")
}
