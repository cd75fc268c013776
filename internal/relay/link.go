package relay

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// minCallBytes tells a call from the end of a TLS handshake, which is shorter than any review.
const minCallBytes = 256

// link copies bytes both ways between a caller and an operator. The API server speaks HTTP/1.1 to a Service, so a call is in
// progress whenever the caller has sent last.
type link struct {
	caller, server net.Conn
	times          times

	mu   sync.Mutex
	last time.Time
	// unanswered are the caller's bytes since the server's last. answers counts the server's turns, of which the handshake is one.
	unanswered, answers int
	// ending means that one of its ends is about to stop, and final that the answer under way is the last.
	ending, final bool
}

// run returns when either end has closed, or when the connection has had no call for long enough.
// Once stopping or unwanted is closed, it ends with the next answer, or after a moment with no call.
func (l *link) run(ctx context.Context, hello []byte, stopping, unwanted <-chan struct{}) {
	l.last, l.unanswered = time.Now(), max(len(hello), minCallBytes)
	if _, err := l.server.Write(hello); err != nil {
		return
	}
	ended := make(chan struct{}, 2)
	go func() {
		_, _ = io.Copy(struct{ io.Writer }{l.server}, countingReader{l, l.caller}) // Both ends see how it ended.
		ended <- struct{}{}
	}()
	go func() {
		l.passAnswers()
		ended <- struct{}{}
	}()
	ticker := time.NewTicker(l.times.quiet / 2)
	defer ticker.Stop()
	for ending := false; !l.closeIfIdle(ending); {
		select {
		case <-ended:
			return
		case <-ctx.Done():
			return
		case <-stopping:
			stopping, ending = nil, true
		case <-unwanted:
			unwanted, ending = nil, true
		case <-ticker.C:
		}
	}
}

// passAnswers holds back the last byte of the final answer until the server is quiet, and closes
// with it. So a connection that is never idle ends at a moment when the caller cannot use it.
func (l *link) passAnswers() {
	from, chunk := bufio.NewReader(countingReader{l, l.server}), make([]byte, 16<<10)
	for {
		size, err := from.Read(chunk)
		if err != nil {
			return
		}
		rest := chunk[:size]
		if l.isFinal() {
			_, _ = l.caller.Write(rest[:size-1]) // The next write fails too.
			_ = l.server.SetReadDeadline(time.Now().Add(l.times.quiet))
			_, err = from.Peek(1)
			rest = rest[size-1:]
		}
		if err != nil {
			writeLast(l.caller, rest)
			l.reset()
			return
		}
		if _, err := l.caller.Write(rest); err != nil {
			return
		}
	}
}

// isFinal reports whether the answer under way is the connection's last. The first answer never is, since it cannot be told from a
// TLS session ticket.
func (l *link) isFinal() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.final = l.ending && l.answers > 2
	return l.final
}

func (l *link) closeIfIdle(ending bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ending = ending
	patience := l.times.idle
	switch {
	case l.unanswered >= minCallBytes, l.final:
		patience = maxWait
	case ending && l.answers < 2:
		// Its first call is on the way, and would not be made again.
		patience /= 4
	case ending:
		patience = l.times.quiet
	}
	if time.Since(l.last) < patience {
		return false
	}
	l.reset()
	return true
}

// reset closes the caller's connection with a TCP reset. Go's client then retries a call that it was about to send, whereas an
// orderly close would fail that call.
func (l *link) reset() {
	if tcp, ok := l.caller.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = l.caller.Close()
}

// countingReader tells a link of what is read from one of its ends.
type countingReader struct {
	link *link
	from net.Conn
}

func (n countingReader) Read(p []byte) (int, error) {
	size, err := n.from.Read(p)
	l := n.link
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = time.Now()
	if n.from == l.caller {
		if l.final {
			return 0, io.EOF // It would get no answer, so it must have no effect.
		}
		l.unanswered += size
		return size, err
	}
	if l.unanswered >= minCallBytes {
		l.answers++
	}
	l.unanswered = 0
	return size, err
}
