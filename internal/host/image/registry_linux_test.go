package image

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const password = "correct-horse"

// privateRegistry has team/operator:v1 for this machine, and :other for another.
type privateRegistry struct {
	*httptest.Server
	host  string
	blobs atomic.Int32
	// stall makes a blob's download stop after its first byte.
	stall atomic.Bool
}

func newRegistry(t *testing.T) *privateRegistry {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r := &privateRegistry{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/") {
			r.blobs.Add(1)
			if r.stall.Load() {
				fmt.Fprint(w, "{")
				w.(http.Flusher).Flush()
				<-request.Context().Done()
				return
			}
		}
		inner.ServeHTTP(w, request)
	}))
	t.Cleanup(r.Close)
	r.host = r.Listener.Addr().String()
	for tag, architectures := range map[string][]string{"v1": {"s390x", runtime.GOARCH}, "other": {"s390x"}} {
		reference, err := name.NewTag(r.host + "/team/operator:" + tag)
		require.NoError(t, err)
		require.NoError(t, remote.WriteIndex(reference, indexOf(t, architectures...), remote.WithAuth(&authn.Basic{Username: "me", Password: password})))
	}
	return r
}

func logIn(t *testing.T, file, scope, password string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	text := fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, scope, base64.StdEncoding.EncodeToString([]byte("me:"+password)))
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
}

func setDuration(t *testing.T, variable *time.Duration, value time.Duration) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

func TestPullWithDockersLogin(t *testing.T) {
	r := newRegistry(t)
	logIn(t, filepath.Join(newHome(t), "config.json"), r.host, password)
	setDuration(t, &quiet, 0)
	var progress strings.Builder
	first, err := Unpack(t.Context(), r.host+"/team/operator:v1", &progress)
	require.NoError(t, err)
	assert.Equal(t, []string{"manager=" + runtime.GOARCH}, listing(t, first.Root))
	assert.Contains(t, progress.String(), "Unpacking "+r.host+"/team/operator:v1: 0 of 0 MiB\n")

	r.blobs.Store(0)
	digest, err := indexOf(t, "s390x", runtime.GOARCH).Digest()
	require.NoError(t, err)
	second, err := Unpack(t.Context(), r.host+"/team/operator:ignored@"+digest.String(), nil)
	require.NoError(t, err)
	assert.Equal(t, first, second)
	assert.EqualValues(t, 1, r.blobs.Load(), "only the configuration is fetched again")
}

func TestPullWithPodmansLoginBesideDockers(t *testing.T) {
	r := newRegistry(t)
	for _, scope := range []string{r.host, r.host + "/team"} {
		home := newHome(t)
		logIn(t, filepath.Join(home, "config.json"), "elsewhere.test", "other")
		logIn(t, filepath.Join(home, "containers", "auth.json"), scope, password)
		_, err := Unpack(t.Context(), r.host+"/team/operator:v1", nil)
		require.NoError(t, err)
	}
}

func TestAFailedPullNamesItsCause(t *testing.T) {
	r := newRegistry(t)
	logins := filepath.Join(newHome(t), "config.json")
	fails := func(reference, want string) {
		t.Helper()
		_, err := Unpack(t.Context(), r.host+reference, nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "horse")
	}
	fails("/team/operator:v1", "you are not logged in to "+r.host)
	logIn(t, logins, r.host, "wrong-horse")
	fails("/team/operator:v1", "refused your login")
	logIn(t, logins, r.host, password)
	fails("/team/operator:v2", `no such tag or image: "v2" in team/operator`)
	fails("/team/operator:other", `it is for "linux/s390x", and this machine is linux/`+runtime.GOARCH)
	fails("/Team/operator:v 1", "neither a file nor a reference")

	r.stall.Store(true)
	usual := patience
	setDuration(t, &patience, 300*time.Millisecond)
	fails("/team/operator:v1", r.host+" has not answered for 300ms")
	patience = usual
	r.Close()
	fails("/team/operator:v1", "cannot reach "+r.host+" (connect: connection refused)")
}
