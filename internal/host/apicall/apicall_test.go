package apicall

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATokenIsFoundInAnySpellingOfItsScheme(t *testing.T) {
	for header, wanted := range map[string]bool{"Bearer t": true, "bearer t": true, "Bearer T": false, "Basic t": false, "t": false, "": false} {
		require.Equal(t, wanted, Bears(&http.Request{Header: http.Header{"Authorization": {header}}}, "t"), header)
	}
}
