package intercept

import (
	"bytes"
	"io"
	"net/http"

	"lull.dev/lull/internal/adapter/apicall"
)

// Bounds on the answers that one session keeps.
const (
	maxAnswerBytes = 1 << 20
	maxKeptBytes   = 4 << 20
	// answerOverhead stands for an answer's key and its place in the map.
	answerOverhead = 512
)

// answers are the bodies of a session's latest reads.
type answers struct {
	bodies map[readKey]body
	size   int
}

// readKey has only a target for a whole object, however that was asked for.
type readKey struct {
	target  apicall.Target
	request string
}

type body struct {
	contentType string
	data        []byte
}

func (s *Session) recall(key readKey) (body, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept, ok := s.answers.bodies[key]
	return kept, ok
}

func (s *Session) remember(key readKey, kept body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := len(kept.data) + answerOverhead
	if s.answers.bodies == nil || s.answers.size+size > maxKeptBytes {
		s.answers = answers{bodies: map[readKey]body{}}
	}
	s.answers.bodies[key] = kept
	s.answers.size += size
}

func (s *Session) forget(key readKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.answers.bodies, key)
}

// read keeps a whole object that a reconcile reads, which spares a second read
// to learn what its write changes.
func (s *Session) read(call *apicall.Call) (*http.Response, error) {
	if call.Request.Method != http.MethodGet || call.IsWatch() || call.Resource == "" || call.Subresource != "" {
		return s.forward(call)
	}
	key := readKey{target: call.Target}
	if s.ReusesReads {
		key.request = call.Request.URL.RawQuery + " " + call.Request.Header.Get("Accept")
		if kept, ok := s.recall(key); ok {
			return call.Response(http.StatusOK, kept.contentType, kept.data), nil
		}
	}
	s.readCalls.Add(1)
	response, err := s.forward(call)
	if err != nil {
		return nil, err
	}
	isWhole := s.Account != nil && !call.WantsMetadata()
	keeps := s.ReusesReads || isWhole && call.Name != ""
	if response.StatusCode != http.StatusOK {
		s.forget(key)
		return response, nil
	}
	if !keeps {
		return response, nil
	}
	data, complete, err := peek(response, maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	if complete {
		s.remember(key, body{contentType: response.Header.Get("Content-Type"), data: data})
	}
	return response, nil
}

func (s *Session) forward(call *apicall.Call) (*http.Response, error) {
	if s.Overlay != nil {
		return s.Overlay.Read(call)
	}
	return call.Forward()
}

// peek reads the start of a body, and leaves all of it to be read again.
func peek(response *http.Response, limit int64) (data []byte, complete bool, err error) {
	rest := response.Body
	data, err = io.ReadAll(io.LimitReader(rest, limit))
	if err != nil {
		rest.Close()
		return nil, false, err
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(data), rest), rest}
	return data, int64(len(data)) < limit, nil
}
