package chaos_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lull.dev/lull/functions/podstatus"
	"lull.dev/lull/internal/test/rig"
)

const (
	binary = "Ce-Specversion: 1.0\r\nCe-Id: 1\r\nCe-Source: test\r\nCe-Type: dev.knative.apiserver.resource.update\r\n" +
		"Content-Type: application/json\r\n"
	structured = "Content-Type: application/cloudevents+json\r\n"
	node       = `{"kind":"Node","metadata":{"name":"absent"}`
)

func withBody(headers, body string) string {
	return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", headers, len(body), body)
}

func envelope(data string) string {
	return `{"specversion":"1.0","id":"1","source":"test","type":"dev.knative.apiserver.resource.update","data":` + data + `}`
}

// post writes a request as it is, and reads the answer meanwhile. With hangUp
// it then closes its side. The status is 0 if there was no answer.
func post(t *testing.T, url, request string, hangUp bool) (status int, body string) {
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer connection.Close()
	_ = connection.SetDeadline(time.Now().Add(2 * time.Minute)) // A TCP connection has deadlines.
	go func() {
		// The server may refuse before it has read all.
		_, _ = io.Copy(connection, io.MultiReader(strings.NewReader("POST / HTTP/1.1\r\nHost: lull\r\n"), strings.NewReader(request)))
		if hangUp {
			_ = connection.(*net.TCPConn).CloseWrite()
		}
	}()
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil {
		timeout, _ := err.(net.Error) //nolint:errorlint // ReadResponse does not wrap it.
		assert.False(t, timeout != nil && timeout.Timeout(), "the server neither answered nor hung up")
		return 0, ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // What arrived is what is judged.
	return response.StatusCode, string(text)
}

func isPlainText(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
}

func (f fleet) survivesHostility(t *testing.T) {
	serve, url := f.as(t, podstatus.Function).Serve("podstatus")
	stop := probe(t, url)
	expect := func(name string, want int, request string, hangUp bool) {
		status, body := post(t, url, request, hangUp)
		assert.Equal(t, want, status, "%s: %s", name, body)
		assert.Less(t, len(body), 512, name)
		assert.True(t, isPlainText(body), "%s: %q", name, body)
	}

	// These wait for the server's own limits, so the rest runs meanwhile.
	var slow sync.WaitGroup
	for range 100 {
		slow.Go(func() {
			expect("a body that stalls", http.StatusServiceUnavailable, binary+"Content-Length: 100\r\n\r\n{", false)
		})
	}
	slow.Go(func() { expect("headers that stall", 0, binary, false) })

	deep, huge := strings.Repeat("[", 1_000_000), strings.Repeat(" ", 5<<20)
	expect("a sound event", http.StatusNoContent, withBody(binary, node+"}"), false)
	expect("a huge body", http.StatusRequestEntityTooLarge, withBody(binary, huge), false)
	chunked := fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", binary, len(huge), huge)
	expect("a huge body of unstated size", http.StatusRequestEntityTooLarge, chunked, false)
	expect("huge headers", http.StatusRequestHeaderFieldsTooLarge, withBody(binary+"Ce-Name: "+strings.Repeat("a", 100<<10)+"\r\n", ""), false)
	expect("deep data", http.StatusUnprocessableEntity, withBody(binary, deep), false)
	expect("a deep envelope", http.StatusBadRequest, withBody(structured, envelope(deep)), false)
	expect("a deep extension", http.StatusBadRequest, withBody(structured, `{"specversion":"1.0","name":`+deep), false)
	expect("a body cut short", http.StatusBadRequest, binary+"Content-Length: 100\r\n\r\n"+node, true)
	expect("data cut short", http.StatusUnprocessableEntity, withBody(binary, node), false)
	expect("an envelope cut short", http.StatusBadRequest, withBody(structured, envelope(node)), false)
	for _, name := range rig.HostileNames {
		quoted, err := json.Marshal(name)
		require.NoError(t, err)
		expect("the name "+string(quoted), http.StatusUnprocessableEntity, withBody(binary, `{"kind":"Node","name":`+string(quoted)+`}`), false)
		withID := `{"specversion":"1.0","source":"test","type":"other","id":` + string(quoted) + `}`
		expect("the id "+string(quoted), http.StatusNoContent, withBody(structured, withID), false)
	}

	// Each is just under the limit, and is costly to decode in a way of its own.
	padding, list := `"`+strings.Repeat("a", 4_000_000)+`"`, "["+strings.Repeat("0,", 2_000_000)+"0]"
	var large sync.WaitGroup
	for _, request := range []string{
		withBody(binary, node+`,"a":`+padding+"}"), withBody(binary, node+`,"a":`+list+"}"),
		withBody(structured, envelope(node+`,"a":`+padding+"}")), withBody(structured, `{"specversion":"1.0","a":`+list+"}"),
	} {
		alone, body := post(t, url, request, false)
		assert.Contains(t, []int{http.StatusNoContent, http.StatusRequestEntityTooLarge}, alone, body)
		for range 20 {
			large.Go(func() {
				// Together they overdraw the budget for bodies, so some are asked to come again.
				status, body := post(t, url, request, false)
				assert.Contains(t, []int{alone, http.StatusTooManyRequests}, status, body)
			})
		}
		large.Wait()
	}

	slow.Wait()
	stop()
	for f.wrong(t) == 0 {
		f.flip(t)
	}
	require.Equal(t, http.StatusOK, send(t, newConnection(t), url, rig.Ping()))
	require.Zero(t, f.wrong(t))
	require.True(t, isPlainText(serve.Output()), "the log holds a control character")
	requireUnder(t, serve, 128) // The manifests' default limit.
}
