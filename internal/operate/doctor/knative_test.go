package doctor

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"lull.dev/lull/internal/operate/installed"
	"lull.dev/lull/shared/function"
	"lull.dev/lull/shared/kube"
)

func TestASchemaThatCannotBeReadIsNoBadField(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	in := &installed.Installation{Connection: installed.Connection{Config: &rest.Config{Host: server.URL}}}
	e := &examination{subject: &subject{Installation: in}}
	widgets := kube.Kind{Group: "example.com", Version: "v1", Name: "Widget", Plural: "widgets", Custom: true}

	bad, err := e.badField(t.Context(), function.Spec{Watches: []function.Watch{{Kind: widgets, Fields: []string{"spec.size"}}}})
	require.Empty(t, bad)
	require.ErrorContains(t, err, "read the schema of Widget")
}
