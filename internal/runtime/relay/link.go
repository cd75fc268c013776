package relay

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// leastCall is more than the end of a TLS handshake, and less than any review.
const leastCall = 256

// link copies both ways. The API server speaks HTTP/1.1 to a Service, so a call
// is in progress while the caller has spoken last.
type link struct {
	caller, server net.Conn
	times          times

	mu   sync.Mutex
	last time.Time
	// unanswered are the caller's bytes since the server's last. answers counts the server's turns, of which the handshake is one.
	unanswered, answers int
}

// run returns when either end has closed, or when the connection has had no call for long enough.
// That is only a moment once stopping or unwanted is closed.
func (l *link) run(ctx context.Context, hello []byte, stopping, unwanted <-chan struct{}) {
	l.last, l.unanswered = time.Now(), max(len(hello), leastCall)
	if _, err := l.server.Write(hello); err != nil {
		return
	}
	ended := make(chan struct{}, 2)
	forward := func(to, from net.Conn) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{to}, noting{l, from}, make([]byte, 16<<10)) // Both ends see how it ended.
		ended <- struct{}{}
	}
	go forward(l.server, l.caller)
	go forward(l.caller, l.server)
	ticker := time.NewTicker(l.times.quiet / 2)
	defer ticker.Stop()
	for patience := l.times.idle; ; {
		select {
		case <-ended:
			return
		case <-ctx.Done():
			return
		case <-stopping:
			stopping, patience = nil, l.times.quiet
		case <-unwanted:
			unwanted, patience = nil, l.times.quiet
		case <-ticker.C:
		}
		if l.closeIfIdle(patience) {
			return
		}
	}
}

func (l *link) closeIfIdle(patience time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.unanswered >= leastCall:
		patience = maxWait
	case l.answers < 2:
		// Its first call is on the way, and would not be made again.
		patience = max(patience, l.times.idle/4)
	}
	if time.Since(l.last) < patience {
		return false
	}
	// After a reset, Go's client makes a call that it was about to send on a new connection. After an orderly close it fails that call.
	if tcp, ok := l.caller.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = l.caller.Close()
	return true
}

// noting tells a link of what is read from one of its ends.
type noting struct {
	link *link
	from net.Conn
}

func (n noting) Read(p []byte) (int, error) {
	size, err := n.from.Read(p)
	l := n.link
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = time.Now()
	if n.from == l.caller {
		l.unanswered += size
		return size, err
	}
	if l.unanswered >= leastCall {
		l.answers++
	}
	l.unanswered = 0
	return size, err
}
