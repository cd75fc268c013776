// Package ec2sim simulates the part of EC2 that vpcnode uses, for tests, the demo
// and `lull up`. It speaks EC2's wire protocol on loopback, so the real SDK calls it.
//
// It follows AWS's documentation and has never been compared with EC2 itself.
// Where the documentation is silent, a field of [Behaviour] gives either answer.
package ec2sim

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// What a new server has.
const (
	Region = "eu-west-1"
	VPC    = "vpc-0a0000000000000a1"
	Subnet = "subnet-0a0000000000000a1"
	Group  = "sg-0a0000000000000a1"
)

const accessKey = "SIMULATED"

// Environment gives the SDK dummy credentials, and keeps it from the machine's
// own: no instance metadata, no shared files, no profile. Set all of it in any
// process that calls a [Server].
func Environment() map[string]string {
	return map[string]string{
		"AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": "simulated", "AWS_SESSION_TOKEN": "",
		"AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE":           os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "", "AWS_CA_BUNDLE": "",
		"AWS_USE_FIPS_ENDPOINT": "false", "AWS_USE_DUALSTACK_ENDPOINT": "false",
	}
}

// Behaviour is how the server acts. The zero value is prompt, and makes the
// likelier choice wherever EC2's own is unknown.
type Behaviour struct {
	// Lag is how long a call's effect stays unseen by describes, and a new
	// interface unknown to all calls. What the Server's methods do shows at once.
	Lag time.Duration
	// AttachTime is how long an attachment is "attaching".
	AttachTime time.Duration
	// PageSize, if set, cuts pages shorter than MaxResults.
	PageSize int
	// EmptyPages puts an empty page before each page.
	EmptyPages bool
	// Backwards lists in descending order.
	Backwards bool

	// TerminatedKeepInterfaces shows a terminated instance with the interfaces it had.
	TerminatedKeepInterfaces bool
	// TokensEndWithInterface makes a repeated token create anew once its
	// interface has been deleted, in place of naming the deleted one.
	TokensEndWithInterface bool
	// DeleteOnTerminationStartsOn sets that flag on new attachments.
	DeleteOnTerminationStartsOn bool
	// GrantsOnce refuses a repeated grant.
	GrantsOnce bool
	// ModifiesOnce refuses a change to an attachment that would change nothing.
	ModifiesOnce bool
	// AnyMaxResults accepts a MaxResults below 5 or above 1000.
	AnyMaxResults bool
	// VagueInUse says "in use" with the code InvalidParameterValue.
	VagueInUse bool
	// BranchesShowAssociated gives an associated branch that status, not "in-use".
	BranchesShowAssociated bool
	// BranchesResistDeletion refuses to delete an associated branch.
	BranchesResistDeletion bool
	// BranchesOutliveTrunk leaves branches associated when their instance ends.
	BranchesOutliveTrunk bool
}

// Server is one region of one account. It is safe for concurrent use.
type Server struct {
	// URL is the endpoint.
	URL string

	now  func() time.Time
	http *http.Server

	mu sync.Mutex
	region
	calls        []Call
	interceptors []*Interceptor
}

// Start serves on loopback until Close. now is the clock for all delays.
func Start(now func() time.Time) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the EC2 simulation: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String(), now: now, region: newRegion()}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go s.http.Serve(listener) //nolint:errcheck // It ends only with Close.
	return s, nil
}

// Close ends the server and any call that hangs.
func (s *Server) Close() { _ = s.http.Close() }

// Behave sets the behaviour from now on.
func (s *Server) Behave(behaviour Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = behaviour
}

// Behaviour is the one in force.
func (s *Server) Behaviour() Behaviour {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.behaviour
}

// Call is one request. Each of the SDK's tries is a call.
type Call struct {
	// Action is as in IAM, without "ec2:".
	Action string
	Params url.Values
	At     time.Time
}

// IsWrite reports whether the call could change something.
func (c Call) IsWrite() bool { return !strings.HasPrefix(c.Action, "Describe") }

// Calls lists the calls so far in order of arrival, failed ones too. With
// actions, it lists only those.
func (s *Server) Calls(actions ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(call Call) bool { return len(actions) > 0 && !slices.Contains(actions, call.Action) })
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var answer *reply
	err := checkRequest(r)
	if err == nil {
		call := Call{Action: r.PostForm.Get("Action"), Params: r.PostForm, At: s.now()}
		err = s.intercepted(r.Context(), call, func() (err error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			answer, err = s.perform(call.Action, params(call.Params), s.now())
			return err
		})
	}
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	if refused, ok := errors.AsType[*Error](err); ok {
		w.WriteHeader(refused.Status)
		_ = xml.NewEncoder(w).Encode(errorReply{Code: refused.Code, Message: refused.Message, RequestID: requestID})
		return
	}
	if err != nil || answer == nil {
		panic(http.ErrAbortHandler) // Closes the connection, and logs nothing.
	}
	answer.XMLName = xml.Name{Space: "http://ec2.amazonaws.com/doc/" + apiVersion + "/", Local: r.PostForm.Get("Action") + "Response"}
	answer.RequestID = requestID
	_ = xml.NewEncoder(w).Encode(answer) // The caller may have hung up.
}

func checkRequest(r *http.Request) error {
	switch {
	case r.Method != http.MethodPost || r.ParseForm() != nil:
		return refuse("MalformedQueryString", "send a form by POST")
	case !strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="+accessKey+"/"):
		return &Error{http.StatusUnauthorized, "AuthFailure", "this simulation takes only its own dummy credentials"}
	case r.PostForm.Get("Version") != apiVersion:
		return refuse("NoSuchVersion", "the version must be %s", apiVersion)
	}
	return nil
}
